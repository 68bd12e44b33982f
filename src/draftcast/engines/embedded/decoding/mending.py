"""Keeps the mask from inventing values.

Where the model's favourite token is forbidden, the likeliest allowed one is often nonsense: a
model that wants `25,` may be left with `250`. These rules write what it meant where that is
clear, and record an override where it is not. They never act on an allowed favourite, except to
take back a repeated key or stray brackets.
"""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from draftcast.constraints import Constraint, pointer
from draftcast.constraints.scanner import WORD
from draftcast.engines.embedded.decoding import numbers
from draftcast.engines.embedded.decoding.bare import read_bare
from draftcast.engines.embedded.decoding.choices import rescore
from draftcast.engines.embedded.decoding.step import Step
from draftcast.engines.embedded.decoding.writer import Steps, Writer
from draftcast.engines.embedded.vocabulary import TokenSet

# Below this feasible mass, most of what the model would have written was forbidden.
_MOSTLY_FORBIDDEN = math.log(0.5)
_NEGLIGIBLE_MASS = math.log(0.02)
_BARE_VALUE = re.compile(rb"\s*[\w-]")
_BARE_QUOTE = re.compile(rb'((?:[^"\\]|\\.)*)"(.*)', re.DOTALL)
_ESCAPES = {b"\n": rb"\n", b"\t": rb"\t", b"\r": rb"\r", b"\\": rb"\\", b'"': rb"\""}
# A string that the model closed with a single quote, before it went on to the next item or key.
_RUN_ON = re.compile(rb"\"[^']*'\s*,\s*'")
_DOTTED = re.compile(rb"[A-Za-z_]\w+(?:\.[A-Za-z_]\w*)+")
_SPLIT_THOUSANDS = re.compile(rb"-?[1-9]\d{0,2}(?:,\d{3})*,0")


class Mender:
    def __init__(self, writer: Writer, constraint: Constraint[Any]) -> None:
        self._writer = writer
        self._constraint = constraint
        self._overridden: int | None = None  # Where the last overridden value starts.
        self._to_rescore = False
        self._began_freely = False  # Whether the model chose how that value begins.
        self._wanted = b""  # How it would have had that value begin.
        self._settled: int | None = None  # Where the last number starts that was mended and ended.

    def before(self, step: Step) -> Steps[bool]:
        """Returns whether it wrote something in place of this step's own choice."""
        writer, scanner = self._writer, self._writer.scanner
        favourite = writer.vocabulary.data(step.favourite)
        in_string = scanner and scanner.in_string and not scanner.expects_key
        if (
            in_string
            and favourite[:1] in (b"", b'"')
            and (yield from self._drop_closers(favourite))
        ):
            return True
        if step.best == step.favourite:
            return False
        if in_string and (yield from self._escape(favourite)):
            return True
        if (start := self._number_start(favourite)) is not None:
            return (yield from self._mend_number(step, start))
        if not scanner:
            return self._end_word(step, favourite, 0, b"")
        if scanner.expects_key:
            return False
        if (yield from self._drop_item(step, favourite)):
            return True
        if scanner.in_string:
            return self._end_word(step, favourite, scanner.spans[-1].start, b'"')
        if (yield from self._reopen_string(favourite)):
            return True
        starts_value = scanner.path and writer.text[-80:].rstrip()[-1:] in b":[,"
        if not starts_value:
            return False
        if (yield from self._quote(step, favourite)):
            return True
        if _BARE_VALUE.match(favourite):
            self._note_override(step, favourite, len(writer.text))
        return False

    def _quote(self, step: Step, favourite: bytes) -> Steps[bool]:
        """Where a string must begin. The mask alone would open it with any token, such as `"][`."""
        writer, scanner = self._writer, self._writer.scanner
        assert scanner
        assert writer.mask
        if not writer.mask.accepts(writer.vocabulary.spell(b'"') or []):
            return False
        # The blank before the quote is written again, so that the two become the usual token.
        start = len(writer.text.rstrip())
        blank = bytes(writer.text[start:]) or b" " * favourite.startswith(b" ")
        bare = yield from read_bare(writer, step.favourite, isinstance(scanner.path[-1], int))
        if bare is not None:
            quoted = json.dumps(bare, ensure_ascii=False).encode()
            if done := (yield from writer.replace(start, blank + quoted[:-1], [b'"'])):
                writer.note("respelled", f"{bare} was written as a string")
                self._end((yield from writer.look()), [b'"'])
            return done
        if favourite.lstrip()[:1] not in (b"{", b"[") or not (
            yield from writer.replace(start, blank + b'"')
        ):
            return False
        self._override(
            len(writer.text) - 1, f"it must be a string, and cannot begin {_show(favourite)}"
        )
        return True

    def after(self) -> Steps[None]:
        writer, scanner = self._writer, self._writer.scanner
        if scanner and scanner.duplicate:
            key, comma = scanner.duplicate
            if (yield from writer.replace(comma, b"}")):
                writer.note("overridden", f"the key {key!r} was written twice")
            else:
                scanner.duplicate = None  # Validation will refuse it.
        if self._to_rescore and (not scanner.open_span if scanner else writer.done):
            yield from self._rescore()

    def _number_start(self, favourite: bytes) -> int | None:
        """Where the number starts that the model is writing, if it is writing one."""
        text, scanner = self._writer.text, self._writer.scanner
        if scanner and scanner.spans and not (scanner.in_string and scanner.expects_key):
            # In a list, 1,080 has by now been read as the two items 1 and 0.
            merged = (
                s.start for s in scanner.spans[-8:] if _SPLIT_THOUSANDS.fullmatch(text, s.start)
            )
            start = scanner.spans[-1].start + scanner.in_string
            start = next(merged, start) if favourite[:1].isdigit() else start
        elif self._constraint.kind == "regex":
            start = 0
        else:
            return None
        begun = bytes(text[start : start + 200])
        is_over = (
            scanner
            and not scanner.open_span
            and (start == self._settled or not favourite[:1].isdigit())
        )
        return start if numbers.is_begun(begun) and not is_over else None

    def _mend_number(self, step: Step, start: int) -> Steps[bool]:
        writer, scanner = self._writer, self._writer.scanner
        begun = bytes(writer.text[start:])
        wanted = yield from numbers.read_wanted(writer, begun, step.favourite)
        endings = (
            (b"",) if not scanner else (b'"',) if scanner.in_string else (b"", b",", b"}", b"]")
        )
        for spelling in numbers.spellings(wanted):
            kept = len(begun) if spelling == begun else 0
            if (yield from writer.replace(start + kept, spelling[kept:], endings)):
                if spelling != begun:
                    writer.note(
                        "respelled", f"{wanted.decode()} was written as {spelling.decode()}"
                    )
                self._settled = start
                self._end((yield from writer.look()), endings)
                return True
        self._override(
            start - bool(scanner and scanner.in_string), f"{wanted.decode()} is not allowed"
        )
        return bool(not scanner or scanner.open_span) and self._end(step, endings)

    def _drop_closers(self, favourite: bytes) -> Steps[bool]:
        """A string ends in the brackets that would end the JSON: the model took it for closed.

        That is evident if it wants to stop there, or if they follow a single quote and match none.
        """
        writer, scanner = self._writer, self._writer.scanner
        assert scanner
        closers = bytes(ord("]" if isinstance(step, int) else "}") for step in scanner.path[::-1])
        start = scanner.spans[-1].start
        text = bytes(writer.text[start:])
        is_stray = text.endswith(b"'" + closers) and not re.search(rb"[\[{]", text)
        if not closers or not text.endswith(closers) or (favourite and not is_stray):
            return False
        if not (yield from writer.replace(len(writer.text) - len(closers), b'"')):
            return False
        writer.note("ended", f"the string ends before {_show(closers)}")
        if _RUN_ON.match(text):
            self._override(start, "each string must stand in double quotes, not single")
        return True

    def _escape(self, favourite: bytes) -> Steps[bool]:
        """Inside a string: write the model's token as JSON needs it, or as far as it is allowed."""
        writer, scanner = self._writer, self._writer.scanner
        assert scanner
        quoted = None if scanner.escaped else _BARE_QUOTE.match(favourite)
        if quoted and not WORD.match(quoted[2]):
            if (yield from writer.add(quoted[1] + b'"')):
                writer.note("ended", f"the string ends where the model wrote {_show(favourite)}")
                return True
            return False
        escaped = (
            b"\\"
            if scanner.escaped
            else re.sub(rb'[\n\t\r\\"]', lambda m: _ESCAPES[m[0]], favourite)
        )
        if escaped != favourite and (yield from writer.add(escaped)):
            writer.note("escaped", f"{_show(favourite)} was escaped")
            return True
        return False

    def _reopen_string(self, favourite: bytes) -> Steps[bool]:
        """A quote that the model meant as part of the text has closed the string."""
        writer, scanner = self._writer, self._writer.scanner
        span = scanner.spans[-1] if scanner and scanner.spans else None
        if not span or not span.end or bytes(writer.text[span.end - 1 :]) not in (b'"', b'" '):
            return False
        content = writer.text[span.start + 1 : span.end - 1]
        opens = content[-1:] in b" ([:" and span.end == len(writer.text) and WORD.match(favourite)
        closes = content.count(b'\\"') % 2 and favourite.strip()[:1] not in b",}]"
        if (opens or closes) and (yield from writer.replace(span.end - 1, b'\\"')):
            writer.note("escaped", "a quote inside a string was escaped")
            return True
        return False

    def _drop_item(self, step: Step, favourite: bytes) -> Steps[bool]:
        """End a list sooner than add to it an item that the model has no thought of."""
        writer, scanner = self._writer, self._writer.scanner
        assert scanner
        path = scanner.path
        if (
            not path
            or not isinstance(path[-1], int)
            or not path[-1]
            or step.log_mass > _NEGLIGIBLE_MASS
        ):
            return False
        is_first_word = writer.text[scanner.comma + 1 :].strip() == b'"' and WORD.match(favourite)
        instead = writer.vocabulary.data(step.best)
        if not is_first_word or favourite.lower() == instead.lower():
            return False
        if not (yield from writer.replace(scanner.comma, b"]")):
            return False
        writer.note("overridden", f"at {pointer(path)}: {_show(favourite)} is not allowed")
        return True

    def _end_word(self, step: Step, favourite: bytes, start: int, ending: bytes) -> bool:
        """End the value if the model's word is over and the mask would make it longer."""
        writer = self._writer
        instead = writer.vocabulary.data(step.best)
        is_over = favourite[:1] in b"\n" or (not WORD.match(favourite) and WORD.match(instead))
        ended = step.best_of(self._enders([ending]))
        # Bare text may be followed by chat, and may begin with it: neither is a value.
        is_lost = bool(ending) or (
            writer.text and ended is None and self._constraint.kind != "grammar"
        )
        if is_lost and (ended is None or WORD.search(favourite)):
            self._note_override(step, favourite, start)
        return bool(is_over and writer.text) and self._end(step, [ending])

    def _enders(self, endings: Sequence[bytes]) -> TokenSet:
        initials = b"".join(ending or b"\0" for ending in endings)
        # Blanks may stand between a number and its bracket.
        return self._writer.vocabulary.starting_with(initials.replace(b"}", b"} \n"))

    def _end(self, step: Step, endings: Sequence[bytes]) -> bool:
        writer = self._writer
        token = step.best_of(self._enders(endings))
        if token is None:
            return False
        if token != step.best:
            instead = writer.vocabulary.data(step.best)
            writer.note("ended", f"the value ends where the mask would have added {_show(instead)}")
        writer.put(step, token)
        return True

    def _note_override(self, step: Step, favourite: bytes, start: int) -> None:
        instead = self._writer.vocabulary.data(step.best)
        is_layout = favourite.strip().lower() == instead.strip().lower()
        if step.log_mass < _MOSTLY_FORBIDDEN and not is_layout:
            begun = bytes(self._writer.text[start:]).lstrip(b'"')[-40:]
            self._override(start, f"{_show(begun + favourite)} is not allowed", begun + favourite)

    def _override(self, start: int, detail: str, wanted: bytes = b"") -> None:
        scanner = self._writer.scanner
        if start != self._overridden:
            self._overridden, self._to_rescore, self._wanted = start, True, wanted
            self._began_freely = bool(self._writer.text[start:].strip(b'" '))
            where = f"at {pointer(scanner.path) or '/'}: " if scanner else ""
            self._writer.note("overridden", where + detail)

    def _rescore(self) -> Steps[None]:
        writer, scanner = self._writer, self._writer.scanner
        self._to_rescore = False
        start, quote = self._overridden or 0, b'"' if scanner else b""
        span = next((s for s in scanner.spans[-2:] if s.start == start), None) if scanner else None
        written = bytes(writer.text[start : span.end if span else None])
        if written not in self._constraint.literals:
            return
        written, notes = written[len(quote) : len(written) - len(quote)], writer.take_notes(start)
        choices = [c[len(quote) : len(c) - len(quote)] for c in self._constraint.literals]
        winner = yield from rescore(
            writer, start + len(quote), written, choices, quote, self._enders([quote])
        )
        if _abbreviates(self._wanted, winner):
            writer.note("respelled", f"{_show(winner)} was written in full")
        elif winner == written or not self._began_freely:
            for note in notes:
                writer.note(note.kind, note.detail)
        if winner != written:
            writer.note("rescored", f"{_show(winner)} is likelier as a whole than {_show(written)}")
        self._end((yield from writer.look()), [quote])


def _abbreviates(begun: bytes, name: bytes) -> bool:
    """Whether the model was writing one part of a dotted name, as `sum` of `math.sum`."""
    word, quote, _ = begun.partition(b'"')
    is_dotted = _DOTTED.fullmatch(name) and word
    return bool(is_dotted) and any(
        (part + b'"').startswith(word + quote) for part in name.split(b".")
    )


def _show(data: bytes) -> str:
    return repr(data.decode(errors="replace"))
