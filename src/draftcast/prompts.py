"""The instructions that each stage adds to the user's conversation."""

import re
from dataclasses import dataclass
from typing import Any

from draftcast.constraints import Constraint

_PLACEHOLDER = re.compile(r"\{(format|notation|tools|error)\}")


@dataclass(frozen=True)
class Prompts:
    """`{format}` stands for a description of the output type, `{notation}` for how it is written,
    `{tools}` for the tools, and `{error}` for what was wrong with an attempt. Other braces stay.
    """

    # Added to the user's last message.
    draft: str = "The answer must give {format}\n\nFirst work it out step by step, in plain words."
    # In its place where `auto` doubts only a reading. Told to work, models go on to solve the task.
    brief_draft: str = (
        "The answer must give {format}\n\n"
        "First say in one short sentence what the text tells us about these fields."
    )
    constrained: str = "The answer must give {format}\n\nReply with only the answer, as {notation}"
    # In place of `draft` where there are tools, which `tools` adds to the system message.
    tool_draft: str = (
        "If a tool is made for the next step, call it. Otherwise answer in plain words."
    )
    tools: str = (
        "You can call these tools:\n\n{tools}\n\n"
        'To call tools, write {"calls": [{"name": ..., "arguments": {...}}]}. Call a tool only if '
        "it is made for the request and you do not have its result yet."
    )
    # Follow-up turns.
    project: str = "Now reply with only the final answer, as {notation}"
    tool_project: str = "Now write that as {notation}"  # Calls are no final answer.
    repair: str = "That answer cannot be used: {error}. Give it again, corrected, as {notation}"


def fill(template: str, constraint: Constraint[Any], error: str = "") -> str:
    values = constraint.placeholders | {"error": error}
    # One pass, so that a brace in a description or in the model's text stays text.
    return _PLACEHOLDER.sub(lambda name: values.get(name[1], ""), template)
