"""What a family of models needs that rendering its template does not show."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Family:
    sign: str = ""  # Text that only this family's templates hold.
    # Variables for the template, beyond `enable_thinking`, with thinking and without.
    thinking: Mapping[str, Any] = field(default_factory=dict)
    direct: Mapping[str, Any] = field(default_factory=dict)
    efforts: Mapping[str, str] = field(default_factory=dict)  # Its nearest to those that it lacks.
    # What the model writes ahead of an answer, where the prompt leaves it to pick a channel.
    header: str = ""
    alternates: bool = False  # Whether its template takes any order of roles, but garbles some.


_FAMILIES = (
    # gpt-oss
    Family(
        "<|channel|>final<|message|>",
        direct={"reasoning_effort": "low"},
        efforts={"xhigh": "high"},
        header="<|channel|>final<|message|>",
    ),
    Family("<|begin|>assistant<|content|>", header="<|content|>"),  # Solar Open
    Family("<|start|>assistant to=self", header=" to=user<|message|>"),  # Muse
    Family("<|turn>model", alternates=True),  # Gemma 4
    # DeepSeek. Not all are given `thinking`, since it replaces granite-3.3's system message.
    Family("<\uff5cAssistant\uff5c>", thinking={"thinking": True}, alternates=True),
)


def family_of(template: str) -> Family:
    return next((family for family in _FAMILIES if family.sign in template), Family())
