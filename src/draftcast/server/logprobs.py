"""Finds a reply's text among a result's tokens, which may hold more, such as JSON around it."""

from collections.abc import Sequence
from itertools import accumulate

from draftcast.engines.protocol import Token
from draftcast.server.fields import Json

_UNKNOWN = -9999.0  # As OpenAI writes it; JSON has no infinity.


def entries(tokens: Sequence[Token], text: str, alternatives: int) -> list[Json] | None:
    """In OpenAI's shape. None if the tokens do not spell the text."""
    start = b"".join(token.data for token in tokens).rfind(data := text.encode())
    if start < 0:
        return None
    ends = accumulate(len(token.data) for token in tokens)
    return [
        _entry(token.data, token.logprob)
        | {"top_logprobs": [_entry(*other) for other in token.alternatives[:alternatives]]}
        for token, end in zip(tokens, ends, strict=True)
        if max(start, end - len(token.data)) < min(end, start + len(data))
    ]


def _entry(data: bytes, logprob: float | None) -> Json:
    known = _UNKNOWN if logprob is None else max(_UNKNOWN, logprob)
    return {"token": data.decode(errors="replace"), "logprob": known, "bytes": list(data)}
