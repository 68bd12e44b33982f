"""The instructions that each stage adds to the user's conversation."""

import re
from dataclasses import dataclass
from typing import Any

from draftcast.constraints import Constraint
from draftcast.messages import Messages, with_instruction, with_system

INPUT = "{input}"
# Characters past which a text costs more to read than what rows share, and may be asked again.
_DOCUMENT = 2000
_PLACEHOLDER = re.compile(r"\{(format|notation|tools|error)\}")


@dataclass(frozen=True)
class Prompts:
    """`{format}` stands for a description of the output type, `{notation}` for how it is written,
    `{tools}` for the tools, and `{error}` for what was wrong with an attempt. Other braces stay.
    """

    # What precedes `{input}` joins the system message, where all rows share it and it is read
    # once. The rest, or all if there is no `{input}`, follows the user's last message.
    draft: str = "The answer must give {format}{input}Work it out step by step."
    # In its place for a long input, in which the facts must first be found.
    long_draft: str = (
        "The answer must give {format}{input}"
        "First say what is asked, and quote the facts that it needs. Then work it out step by "
        "step, and write each calculation as an equation."
    )
    # In its place where an attempt at a mere reading has failed.
    brief_draft: str = (
        "The answer must give {format}{input}"
        "First say in one short sentence what the text tells us about these fields."
    )
    # In its place where the model is shown a picture.
    picture_draft: str = (
        "The answer must give {format}{input}"
        "First write down what the picture shows of this, with its words and numbers as printed."
    )
    constrained: str = (
        "The answer must give {format}\n\nReply with only the answer, as {notation}{input}"
    )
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


def instructed(
    messages: Messages, template: str, constraint: Constraint[Any], input_size: int = 0
) -> Messages:
    """A long input goes first, so that it is read once, whatever is asked of it."""
    is_document = input_size > max(_DOCUMENT, 2 * len(constraint.wording))
    shared, _, own = (after_input(template) if is_document else template).rpartition(INPUT)
    with_shared = with_system(messages, after=fill(shared, constraint))
    return with_instruction(with_shared, fill(own, constraint))


def after_input(template: str) -> str:
    """The template with all of its text after the user's."""
    return "\n\n".join(filter(None, template.split(INPUT)))
