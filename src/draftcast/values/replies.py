"""Where a model's free reply keeps its answer."""

import re

_FENCED = re.compile(r"```\w*\n(.*?)```", re.DOTALL)


def answer_of(reply: str) -> str:
    """What follows the thought, if there is one."""
    return reply.rpartition("</think>")[2].strip()


def fenced_blocks(text: str) -> list[str]:
    return _FENCED.findall(text)
