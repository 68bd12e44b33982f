"""A value that the model writes without quotes, where only a string is allowed."""

import re

from draftcast.engines.embedded.decoding.writer import Steps, Writer

_LOOKAHEAD = 64
_BEGINNING = re.compile(rb"\s*[\w($\\\x80-\xff-]")
_NO_TEXT = re.compile(rb"null|None|undefined", re.IGNORECASE)
# In an object a comma may be part of the text. In a list, only one that groups digits is.
_END_IN_OBJECT = re.compile(rb'[\n\0"}\]]|,\s*["\n\0}]')
_END_IN_LIST = re.compile(rb'[\n\0"}\]]|,\D|,\d{1,2}\D|,\d{4}')


def read_bare(writer: Writer, favourite: int, in_list: bool) -> Steps[str | None]:
    """Let the model go on without the mask until its value is over. None if that is no text."""
    ahead, text = [favourite], writer.vocabulary.data(favourite)
    if not _BEGINNING.match(text):
        return None
    text = text.lstrip()
    while (end := _end(text, _END_IN_LIST if in_list else _END_IN_OBJECT)) is None:
        if len(ahead) == _LOOKAHEAD or text.endswith(b"\0"):
            return None
        ahead.append((yield from writer.peek(ahead)))
        text += writer.vocabulary.data(ahead[-1]) or b"\0"
    value = text[:end].strip()
    return None if _NO_TEXT.fullmatch(value) else value.decode(errors="replace")


def _end(text: bytes, ending: re.Pattern[bytes]) -> int | None:
    depth = 0
    for index, byte in enumerate(text):
        if depth <= 0 and ending.match(text, index):
            return index
        depth += (byte in b"([{") - (byte in b")]}")
    return None
