"""What a request asks of the chat template, besides its messages."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from draftcast.engines.embedded.chat.families import Family
from draftcast.engines.protocol import Answering, Effort, Request
from draftcast.errors import InputError

_SWITCHES = ("enable_thinking", "thinking")
_ABOUT_THINKING = re.compile("think|reason")
_OURS = re.compile(r"messages|add_generation_prompt|(?:\w*_)?tools|\w*_token")


def may_think(request: Request) -> bool:
    """An answer that the caller has begun is past the place for a thought."""
    options, stage = request.template_options, request.stage
    return not (
        request.constraint
        or (isinstance(stage, Answering) and stage.begun)
        or (request.effort or options.get("reasoning_effort")) in ("none", "minimal")
        or any(options.get(switch) is False for switch in _SWITCHES)
    )


@dataclass(frozen=True)
class Settings:
    effort: Effort | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in self.options.items():
            if _OURS.fullmatch(name):
                raise InputError(f"`chat_template_kwargs` cannot set `{name}`.")
            if name in _SWITCHES and not isinstance(value, bool):
                raise InputError(f"`{name}` in `chat_template_kwargs` must be true or false.")

    def variables(self, family: Family, *, think: bool) -> dict[str, Any]:
        if not think:
            options = {k: v for k, v in self.options.items() if not _ABOUT_THINKING.search(k)}
            return {**options, **dict.fromkeys(_SWITCHES, False), **family.direct}
        variables = {"enable_thinking": True, **family.thinking, **self.options}
        if self.effort:
            variables["reasoning_effort"] = family.efforts.get(self.effort, self.effort)
        return variables
