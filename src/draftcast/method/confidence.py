"""How likely each value is to be right, and which of them a person should check.

A logistic model turns a field's signs into a probability. `benchmarks/confidence.py` fits it.
"""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import accumulate
from operator import mul
from typing import TypeVar

from draftcast.constraints.scanner import Path
from draftcast.method.draft import Draft
from draftcast.method.signs import signs_of
from draftcast.method.sources import traced
from draftcast.method.task import Task
from draftcast.options import Options
from draftcast.record import Field, Record

R = TypeVar("R", bound=Record)


@cache
def weights() -> Mapping[str, float]:
    return dict(json.loads(files(__package__).joinpath("confidence.json").read_bytes()))


def appraised(
    record: R, task: Task, draft: Draft, attempt: Mapping[Path, str], options: Options
) -> R:
    record = replace(record, fields=tuple(traced(record.fields, task.conversation)))
    signs = signs_of(record, draft, attempt)
    fields = [replace(one, signs=own) for one, own in zip(record.fields, signs, strict=True)]
    return _scored(record, fields, options)


def with_vote(record: R, shares: Sequence[float], options: Options) -> R:
    """`shares` has, for each field, the part of the other candidates that agree on it."""
    fields = [
        replace(one, signs={**one.signs, "vote": round(share - 0.5, 3)}) if one.signs else one
        for one, share in zip(record.fields, shares, strict=True)
    ]
    return _scored(record, fields, options) if any(one.signs for one in fields) else record


def probability(
    signs: Mapping[str, float], by_sign: Mapping[str, float], slope: float = 1.0, shift: float = 0.0
) -> float:
    score = sum(by_sign.get(name, 0.0) * x for name, x in counted(signs).items())
    return (1 + math.tanh((slope * score + shift) / 2)) / 2


def counted(signs: Mapping[str, float]) -> dict[str, float]:
    """A label is chosen as a whole, so its lead says more than its tokens, and replaces them."""
    left_out = "token" if "label" in signs and "lead" in signs else None
    return {"bias": 1.0} | {name: float(x) for name, x in signs.items() if name != left_out}


def _scored(record: R, fields: list[Field], options: Options) -> R:
    chances = (probability(one.signs, weights(), *options["calibration"]) for one in fields)
    fields = [
        one if one.chance is None else replace(one, confidence=chance)
        for one, chance in zip(fields, chances, strict=True)
    ]
    return replace(record, fields=tuple(fields), review=doubtful(fields, options["review_below"]))


def doubtful(fields: list[Field], least: float) -> list[str]:
    """Empty just when the row passes. A long list is seldom sure as a whole, so each of its items
    is held to the threshold by itself, and failing that the weakest value stands for the row.
    """
    if any(one.confidence is None for one in fields):
        return [f.pointer for f in fields if least == 1 or (least and "unsourced" in f.signs)]
    groups: dict[Path, list[Field]] = defaultdict(list)
    for one in fields:
        depths = (at + 1 for at, step in enumerate(one.path) if isinstance(step, int))
        groups[one.path[: max(depths, default=0)]].append(one)
    weak = [path for own in groups.values() for path in _weakest(own, least)]
    listed = set(weak or _weakest(fields, least)[-1:])
    return [one.pointer for one in fields if one.path in listed]


def _weakest(fields: list[Field], least: float) -> list[Path]:
    """The fewest without which the rest would pass, the least sure last."""
    ranked = sorted(fields, key=lambda one: -(one.confidence or 0.0))
    products = accumulate((one.confidence or 0.0 for one in ranked), mul)
    return [one.path for one, product in zip(ranked, products, strict=True) if product < least]
