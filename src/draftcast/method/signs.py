"""What speaks for and against each value of a finished output."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from statistics import fmean

from draftcast.constraints import Scanner
from draftcast.constraints.scanner import Path, Span
from draftcast.engines.protocol import Token
from draftcast.method.draft import Draft
from draftcast.method.output import chance
from draftcast.record import Field, Record

Signs = dict[str, float]

_SUREST = 1e-4  # Nearer to 0 or 1 than this, a model's probabilities say no more.
_LEAST_MASS = math.log(_SUREST)
_USUAL_DOUBT, _CHARACTERS = 0.15, 3.5  # For each token of a draft whose own figures are unknown.


def logit(probability: float) -> float:
    clipped = min(max(probability, _SUREST), 1 - _SUREST)
    return math.log(clipped / (1 - clipped))


def signs_of(record: Record, draft: Draft, attempt: Mapping[Path, str]) -> list[Signs]:
    """For each field. `attempt` is what a try without a draft wrote. Zeros are left out."""
    tokens, shared = _tokens_by_path(record), _sharing(record.fields)
    drafting = _drafting(draft)
    found = []
    for one in record.fields:
        own = tokens.get(one.path, [])
        is_empty = one.value in (None, "", [], {})
        # The first token chooses between a value and null, and the last where a copy ends.
        least = min([one.chance or 0.0, *map(chance, [*own[:1], *own[-1:]])])
        signs = {
            "token": logit(least),
            "mass": max(_LEAST_MASS, sum(token.log_mass or 0.0 for token in own)),
            "empty": is_empty,
            "label": one.is_label and not is_empty,
            "unsourced": not (one.source or one.is_label or is_empty or draft.is_generated),
            "shared": one.path in shared,
        }
        if one.probabilities and (share := one.probabilities.get(one.label)) is not None:
            rival = max((p for x, p in one.probabilities.items() if x != one.label), default=0.0)
            signs["lead"] = logit(share / (share + rival or 1))
            if not isinstance(one.value, str):  # Its real rival may be a null that is forbidden.
                signs["lead"] = min(signs["lead"], signs["token"])
        if one.path in attempt:
            signs["differs"] = attempt[one.path] != one.text
        found.append(signs | drafting)
    doubts = sorted(signs["token"] for signs in found)[:2]
    for signs in found:
        # A value under the wrong key makes two fields wrong, and may show in only one.
        others = [*doubts]
        others.remove(signs["token"] if signs["token"] in others else others[-1])
        signs["others"] = logit(1) - others[0] if others else 0.0
    return [{name: round(float(x), 3) for name, x in signs.items() if x} for signs in found]


def _drafting(draft: Draft) -> Signs:
    if not draft.is_generated:
        return {}
    size = len(draft.logprobs) or len(draft.text or "") / _CHARACTERS + 1
    return {
        "drafted": 1.0,
        "draft_doubt": -fmean(draft.logprobs) if draft.logprobs else _USUAL_DOUBT,
        "draft_length": math.log(size / 100),
        "draft_slips": bool(draft.interventions) or draft.is_truncated,
    }


def _tokens_by_path(record: Record) -> dict[Path, Sequence[Token]]:
    ends = list(accumulate(len(token.data) for token in record.tokens))
    spans = [Span((), 0)]
    if record.is_json:
        scanner = Scanner(b"".join(token.data for token in record.tokens))
        spans = scanner.spans + scanner.empties
    return {
        span.path: record.tokens[
            bisect_right(ends, span.start) : span.end and bisect_right(ends, span.end - 1) + 1
        ]
        for span in spans
    }


def _sharing(fields: Sequence[Field]) -> set[Path]:
    """Fields whose sources overlap: the same words seldom give two things."""
    placed = sorted(
        ((one.source.file or "", one.source.message or 0), one.source.start, one.source.end, at)
        for at, one in enumerate(fields)
        if one.source
    )
    pairs = [(a[3], b[3]) for a, b in pairwise(placed) if a[0] == b[0] and b[1] < a[2]]
    return {fields[at].path for pair in pairs for at in pair}
