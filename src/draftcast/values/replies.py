"""Where a model's free reply keeps its answer."""

import re
from collections.abc import Iterator
from string import whitespace

# How models open and close a thought, with the blanks that they were trained on.
THOUGHTS = {
    "<think>\n": "\n</think>\n\n",
    "[THINK]": "[/THINK]",
    "<seed:think>": "</seed:think>",
    "<|channel>thought\n": "<channel|>",
}
# Others think in a message of their own. These are such messages, and the heads of messages.
_CHANNELS = {
    "<|channel|>analysis": "<|end|>",
    "<|channel|>commentary<|message|>": "<|end|>",
    "<|channel|>final": "<|message|>",
    "<|start|>assistant": "",
    "<|think|>": "<|end|>",
    "<|begin|>assistant": "",
    "<|content|>": "",
    "to=self<|message|>": "<|eom|>",
    "to=user<|message|>": "",
}
_TAGS = {opening.strip(): closing.strip() for opening, closing in THOUGHTS.items()}
_ASIDES = _TAGS | _CHANNELS
# granite-3.3 wraps its answer in these, straight after a thought.
_WRAPPED, _UNWRAPPED = "<response>", "</response>"

CLOSING = re.compile("|".join(re.escape(closing) for closing in _ASIDES.values() if closing))
_CLOSING_TAG = re.compile("|".join(map(re.escape, _TAGS.values())))
_FENCED = re.compile(r"```\w*\n(.*?)```", re.DOTALL)
_STRING_OR_BRACKET = re.compile(r'"(?:\\.|[^"\\\n])*"?|[\[\]{}]')


def answer_of(reply: str) -> str:
    """What follows the thought, if there is one. A thought that was cut off has no answer."""
    # Where a server's prompt opens the thought, the reply holds only the closing tag.
    *thoughts, rest = _CLOSING_TAG.split(reply)
    start, ending = find_answer(rest, is_whole=True, has_thought=bool(thoughts)) or (len(rest), "")
    return rest[start:].strip().removesuffix(ending).strip()


def find_answer(reply: str, *, is_whole: bool, has_thought: bool = False) -> tuple[int, str] | None:
    """Where the answer starts, and any marker that will end it; None if it has not started.

    Markers count only ahead of the answer, which may well speak of them.
    """
    at = 0
    while True:
        rest = reply[at:].lstrip(whitespace)
        start = len(reply) - len(rest)
        may_be_wrapped = has_thought and start == at
        if may_be_wrapped and rest.startswith(_WRAPPED):
            return start + len(_WRAPPED), _UNWRAPPED
        opening = next((opening for opening in _ASIDES if rest.startswith(opening)), None)
        if opening is None:
            markers = [*_ASIDES, *[_WRAPPED] * may_be_wrapped]
            if not is_whole and any(marker.startswith(rest) for marker in markers):
                return None
            return start if at else 0, ""
        if (end := reply.find(_ASIDES[opening], start + len(opening))) < 0:
            return None
        at, has_thought = end + len(_ASIDES[opening]), opening in _TAGS


def fenced_blocks(text: str) -> list[str]:
    return _FENCED.findall(text)


def bracketed(text: str, offset: int = 0) -> Iterator[str]:
    """Only the outermost, since a part of a broken value is no answer."""
    opened: list[int] = []
    for mark in _STRING_OR_BRACKET.finditer(text, offset):
        if mark[0] in ("[", "{"):
            opened.append(mark.start())
        elif mark[0] in ("]", "}") and opened:
            start = opened.pop()
            if not opened:
                yield text[start : mark.end()]
