"""The ways in which one host differs from another. `hosts` has the table."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args

from draftcast.constraints import Constraint
from draftcast.engines.protocol import Effort
from draftcast.engines.remote.formats import Body, Format, for_api

# What we ask for of our own accord, and can do without.
Extra = Literal[
    "top_logprobs",
    "logprobs",
    "stream_options",
    "seed",
    "temperature",  # Ours, not one that the caller chose.
    "effort",  # The caller's, which means nothing to a model that does not think.
    "unthinking",
    "max_tokens",  # Without it, the budget goes as `max_completion_tokens`.
    "stream",
    "json_schema",
    "json_object",  # Asked for only where `json_schema` is lacking.
]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
_SAMPLING = (
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "presence_penalty",
    "frequency_penalty",
    "repetition_penalty",
)


def sampling(*lacking: str, **renamed: str) -> dict[str, str]:
    return {name: renamed.get(name, name) for name in (*_SAMPLING, "seed") if name not in lacking}


def efforts(
    name: str = "reasoning_effort", least: Effort = "none", most: Effort = "xhigh"
) -> dict[Effort, Body]:
    """Each effort as the nearest that the host has."""
    low, high = EFFORTS.index(least), EFFORTS.index(most)
    return {effort: {name: EFFORTS[min(max(n, low), high)]} for n, effort in enumerate(EFFORTS)}


@dataclass(frozen=True, eq=False)
class Host:
    """The defaults are those of an OpenAI-compatible API that we know nothing more of."""

    name: str
    title: str
    address: str | None = None  # A regex that finds its URL.
    owner: str | None = None  # The `owned_by` of its models.
    # Regexes for models' names, each with what differs for them. The first that is found holds.
    models: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    api: Literal["openai", "ollama"] = "openai"
    key_header: str | None = None
    has_health_page: bool = False
    lists_all_models: bool = False
    has_ranks: bool = False
    can_score: bool = False  # Whether a second call can give the tax.
    counts_budget: bool = True  # Whether a prompt must fit together with its budget.
    isolation: Literal["cache_salt", "named salts", "cache_prompt"] | None = None
    fields: Body = field(default_factory=dict)  # For every request.
    lacks: frozenset[Extra] = frozenset()

    format: Callable[[Constraint[Any]], Format | None] = for_api
    may_ignore_format: bool = False
    streams_masked: bool = True
    counts_logprobs: bool = False  # Whether `logprobs` is the number of alternatives.

    sampling: Mapping[str, str] = field(default_factory=sampling)  # Its name for each of ours.
    # The `top_k` that keeps all tokens, if a model's own defaults apply where we send no value.
    neutral_top_k: int | None = None
    has_template_options: bool = True

    efforts: Mapping[Effort, Body] = field(default_factory=efforts)
    unthinking: Body = field(default_factory=dict)  # The fields for as little thought as can be.
    reasons: bool = False  # Whether its budget must allow for reasoning that is no part of a reply.
    may_hide_reasoning: bool = True  # Whether that can be why a reply was cut off empty.
    lacks_while_reasoning: frozenset[Extra] = frozenset()

    # The fields that make it go on from a last message of the assistant's; None if it cannot.
    continuing: Body | None = None
    continued_message: Body = field(default_factory=dict)  # For that message itself.
    may_echo: bool = False  # Whether the reply may then start with that message again.

    def serving(self, model: str) -> Self:
        found = (row for pattern, row in self.models.items() if re.search(pattern, model, re.I))
        return replace(self, **next(found, {}))
