"""Reads the whole value that the model wants to write, by letting it go on without the mask."""

import json
import re

from draftcast.engines.embedded.decoding.writer import Steps, Writer
from draftcast.files import whole_characters
from draftcast.values.readings import Wanted

_END = "\0"
_GIBBERISH = re.compile(r"[\x01-\x08\x0b\x0c\x0e-\x1f\ufffd]")
# A quote closes a string only where JSON could go on from there.
_COMMENT = r"[ ,]+(?://|#|/\*) "
_AFTER_A_STRING = (
    rf"""\s*(?:[}}\]]\s*[,}}\]\n`\0]|\0|,\s*(?:["'{{\[\n\0}}\]]|\w+: ))| *\n|{_COMMENT}"""
    r"""| +"[^"]*":"""
)
_CLOSED = {q: re.compile(rf"{q}((?:[^\\]|\\.)*?){q}(?={_AFTER_A_STRING})", re.S) for q in "\"'"}
# In an object a comma may be part of the text. In a list, only one that groups digits is.
_END_IN_OBJECT = re.compile(rf'[\n\0"}}\]]|,\s*["\n\0}}]|{_COMMENT}')
_END_IN_LIST = re.compile(r'[\n\0"}\]]|,\D|,\d{1,2}\D|,\d{4}|' + _COMMENT)
_END_ALONE = re.compile(r"[\n\0]|(?<=[^\W\d]{2})[.!?]\s")
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})+|\\["'\\/bfnrt]|(\\)""")


def read_wanted(writer: Writer, start: int, favourite: int, most: int) -> Steps[Wanted | None]:
    """None if what follows is no value, or is not over within `most` tokens."""
    data, ahead = bytearray(writer.text[start:]), [favourite]
    while True:
        piece = writer.vocabulary.data(ahead[-1])
        data += piece or _END.encode()
        text = whole_characters(data).lstrip()
        if _GIBBERISH.search(text) or b"\0" in piece:
            return None
        wanted = _whole_value(text, writer)
        if wanted or not piece or len(ahead) >= most:
            return wanted
        ahead.append((yield from writer.peek(ahead)))


def _whole_value(text: str, writer: Writer) -> Wanted | None:
    path = writer.scanner.path if writer.scanner else ()
    if writer.scanner and text[:1] in _CLOSED:
        if closed := _CLOSED[text[0]].match(text):
            return Wanted(_unescape(closed[1]), is_quoted=True)
        if not text.endswith(_END):
            return None
        # The model took the string for closed, so the brackets that end the JSON are not in it.
        closers = r"\s*".join(r"\]" if isinstance(step, int) else r"\}" for step in path[::-1])
        content = re.sub(rf"(?:\s*{closers}\s*(?:```)?\s*)?\0", "", text[1:])
        return Wanted(_unescape(content), is_quoted=True, is_closed=False)
    in_list = path and isinstance(path[-1], int)
    ending, depth = _END_IN_LIST if in_list else _END_IN_OBJECT if path else _END_ALONE, 0
    for index, character in enumerate(text):
        if character == _END or (depth <= 0 and ending.match(text, index)):
            return Wanted(text[:index].strip())
        depth += (character in "([{") - (character in ")]}")
    return None


def _unescape(content: str) -> str:
    r"""One escape that JSON lacks, as in `C:\dir\new`, shows that none of them is meant as one."""
    escapes = list(_ESCAPE.finditer(content))
    if any(escape[1] for escape in escapes) and not any(e[0] == r"\\" for e in escapes):
        return content.replace(r"\"", '"')
    text = _ESCAPE.sub(
        lambda e: e[0][-1] if e[1] or e[0] == r"\'" else json.loads(f'"{e[0]}"'), content
    )
    return text.encode(errors="replace").decode()
