"""The probabilities of whole labels, from what an engine's tokens say."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from draftcast.engines.protocol import Token


def from_alternatives(
    tokens: Sequence[Token], lead: bytes, labels: Sequence[str]
) -> Mapping[str, float] | None:
    """A token that was not taken gives its mass to the labels that it could lead to, evenly.

    `tokens` wrote `lead`, one of the labels, and what ends it. None if they list no alternatives.
    """
    if not tokens or not any(token.alternatives for token in tokens):
        return None
    mass: dict[str, float] = defaultdict(float)
    rivals, text, reach = [label.encode() for label in labels], b"", 1.0
    for token in tokens:
        for data, logprob in token.alternatives:
            if data != token.data:
                meant = _meant(text + data, lead, rivals, is_over=not data)
                for label in meant:
                    mass[label.decode()] += reach * math.exp(logprob) / len(meant)
        text, reach = text + token.data, reach * math.exp(token.logprob or 0.0)
    for label in _meant(text, lead, rivals, is_over=True):
        mass[label.decode()] += reach
    total = sum(mass.values())
    return {label: mass[label] / total for label in labels} if total else None


def _meant(text: bytes, lead: bytes, labels: list[bytes], *, is_over: bool) -> list[bytes]:
    """The labels that `text` begins, or else the longest that it holds whole."""
    if not text.startswith(lead.rstrip()) or not (text := text[len(lead.rstrip()) :].lstrip()):
        return []
    if not is_over and (begun := [label for label in labels if label.startswith(text)]):
        return begun
    whole = (x for x in labels if text.startswith(x) and not text[len(x) : len(x) + 1].isalnum())
    return sorted(whole, key=len)[-1:]
