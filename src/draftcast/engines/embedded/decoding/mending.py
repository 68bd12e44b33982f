"""Keeps the mask from inventing values.

Where the model's favourite token is forbidden, the likeliest allowed one is often nonsense: a
model that wants `25,` may be left with `250`. So the whole value that it wants is read, converted
to the field's type, and written under the mask. Where that cannot be done, the override goes on
the record, and the method decides what follows. An allowed favourite is left alone.
"""

import json
import math
import re
from collections.abc import Sequence

from rapidfuzz.distance import Prefix

from draftcast.constraints.places import Place
from draftcast.constraints.scanner import WORD, Path
from draftcast.constraints.shapes import Array, Object, String, encode
from draftcast.engines.embedded.decoding.step import Step
from draftcast.engines.embedded.decoding.wanted import read_wanted
from draftcast.engines.embedded.decoding.weighing import Weighed
from draftcast.engines.embedded.decoding.words import bent_word, choose_word, end_word, unwrap_word
from draftcast.engines.embedded.decoding.writer import Steps, Writer
from draftcast.engines.embedded.vocabulary import TokenSet
from draftcast.engines.protocol import Projecting
from draftcast.values.numbers import quantities
from draftcast.values.readings import Wanted, readings

# Above this feasible mass, the mask takes the model's second thought, and overrides nothing.
_MOSTLY_ALLOWED = math.log(0.5)
_LOOKAHEAD, _LOOKAHEAD_ALONE = 64, 16  # Tokens. A string may take the rest of the budget.
_TRIED = 8  # Labels.
_SPLIT_THOUSANDS = re.compile(rb"-?[1-9]\d{0,2}(?:,\d{3})*,0")
_CHAT = re.compile(r"(?!\w|\W{1,3}\d|(?<=[^\W\d])[-'\u2019/]\w)")


class Mender:
    def __init__(
        self, writer: Writer, stage: Projecting, limit: int, conversation: str, is_greedy: bool
    ) -> None:
        self._writer = writer
        self._constraint, self._prior = stage.constraint, stage.prior
        self._limit = limit
        self._conversation = conversation
        self._settled: int | None = None  # Where the last value starts that has been dealt with.
        self._to_rescore = False
        self._is_greedy = is_greedy

    def before(self, step: Step) -> Steps[bool]:
        """Returns whether it wrote something in place of this step's own choice."""
        writer = self._writer
        if step.best == step.favourite:
            return False
        favourite = writer.vocabulary.data(step.favourite)
        if self._constraint.kind == "grammar":
            return (yield from self._choose_word(step) if favourite else self._end_text())
        if (found := self._value_in_hand(favourite)) is None:
            return False
        start, path = found
        if start == self._settled:
            return not WORD.match(favourite) and self._end_value(step)
        place, is_begun = self._constraint.place(path), start < len(writer.text)
        nests = any(isinstance(shape, Array | Object) for shape in place.shapes)
        if not is_begun and nests and (not path or favourite.lstrip()[:1] in (b"{", b"[")):
            return False  # Only its layout can be at fault.
        is_string = writer.scanner and (writer.text[start:] or favourite).lstrip()[:1] == b'"'
        most = (
            self._limit - len(writer.ids) if is_string else _LOOKAHEAD if path else _LOOKAHEAD_ALONE
        )
        wanted = yield from read_wanted(writer, start, step.favourite, most)
        self._settled = start if is_begun else self._settled
        if wanted and self._stands(wanted, start):
            return False
        if wanted and (wanted.text or wanted.is_quoted):
            written = yield from self._write(wanted, start, path, place)
            if written is not None:
                return written
        is_chat = not (path or is_begun or place.takes_only_labels)
        if not wanted or is_chat or step.log_mass > _MOSTLY_ALLOWED or (nests and not is_begun):
            return is_begun and not WORD.match(favourite) and self._end_value(step)
        return (yield from self._override(step, wanted, start, path, place))

    def after(self) -> Steps[None]:
        writer, scanner = self._writer, self._writer.scanner
        if scanner and scanner.duplicate:
            key, comma = scanner.duplicate
            if (yield from writer.replace(comma, b"}")):
                writer.note("overridden", f"the key {key!r} was written twice")
            else:
                scanner.duplicate = None  # Validation will refuse it.

    def choose(self, weighed: Weighed) -> Steps[None]:
        """Token by token, a label wins by how it begins. The likeliest whole one replaces it."""
        writer, span, quote = self._writer, weighed.span, b'"' * bool(self._writer.scanner)
        is_overridden, self._to_rescore = self._to_rescore, False
        is_converted = self._settled == span.start and not any(self._prior.values())
        if not is_overridden and (is_converted or not self._is_greedy):
            return
        for label in weighed.ranking[:_TRIED]:
            if (
                label == weighed.written
                or not {label, weighed.written} <= self._constraint.literals
            ):
                return
            notes = writer.take_notes(span.start - 1)
            # The mask may forbid it here, as in a list without repeats.
            is_put = yield from writer.replace(span.start, label.removesuffix(quote), [quote])
            if is_put and not notes:
                writer.note(
                    "rescored", f"{label.decode()} fits better than {weighed.written.decode()}"
                )
            for note in notes:
                writer.note(note.kind, note.detail, note.path, note.wanted)
            if is_put:
                self._settled = span.start
                self._end((yield from writer.look()), [quote])
                return

    def _value_in_hand(self, favourite: bytes) -> tuple[int, Path] | None:
        """Where the value starts that the model is beginning, writing or going on with."""
        text, scanner = self._writer.text, self._writer.scanner
        if not scanner:
            return 0, ()
        if scanner.in_key:
            return None
        if favourite[:1].isdigit():  # In a list, 1,080 has by now been read as the items 1 and 0.
            for span in scanner.spans[-8:]:
                if _SPLIT_THOUSANDS.fullmatch(text, span.start):
                    return span.start, span.path
        if scanner.spans and (last := scanner.spans[-1]):
            since = text[last.end or len(text) :][:3].strip()
            is_near = len(text) - (last.end or len(text)) < 3
            if is_near and (not since or (since == b"," and scanner.expects_key)):
                return last.start, last.path
        may_begin = not scanner.expects_key and text[-80:].rstrip()[-1:] in b":[,"
        return (len(text), scanner.path) if may_begin else None

    def _stands(self, wanted: Wanted, start: int) -> bool:
        """Whether the value is over as it is, and the model slipped only in what follows it."""
        writer, scanner = self._writer, self._writer.scanner
        last = scanner.spans[-1] if scanner and scanner.spans else None
        if not last or last.start != start or last.end is None:
            return False
        if not wanted.is_quoted:
            return writer.text[start : last.end] == wanted.text.encode()
        # A quote that was meant as part of the text comes in a pair, or from the conversation.
        is_inner = wanted.text.count('"') % 2 == 0 or wanted.text in self._conversation
        is_longer = len(str(wanted).encode()) > last.end - start
        return not (is_longer and is_inner and wanted.is_closed)

    def _write(self, wanted: Wanted, start: int, path: Path, place: Place) -> Steps[bool | None]:
        """Whether the text was changed to hold the value; None if the mask takes no spelling."""
        writer = self._writer
        begun = writer.text[start:].decode(errors="replace")
        meanings = readings(wanted, place)
        spellings = [self._bare(spelling) for meaning in meanings for spelling in meaning]
        is_cut = wanted.text.startswith(begun) and _CHAT.match(wanted.text, len(begun))
        # A value that stands alone may be followed by chat, or by a unit such as m. Not by million.
        if begun and is_cut and not path and not _is_scaled(wanted.text, begun):
            spellings.insert(0 if not writer.scanner else len(spellings), begun)
        if not (path or wanted.is_quoted or begun) and place.takes_any_text:
            return None  # It may be the chat that leads up to the string.
        for spelling in dict.fromkeys([str(wanted), *spellings]):
            if not (yield from self._put(start, spelling.encode(), path)):
                continue
            self._settled = len(writer.text) - len(spelling.encode())
            if not wanted.is_closed:
                writer.note("overridden", "a string was not closed with a double quote", path)
            elif len(meanings) > 1 and spelling != str(wanted):
                writer.note("overridden", f"{wanted} is ambiguous", path, str(wanted))
            elif spelling != str(wanted) and spelling != begun:
                writer.note("respelled", f"{wanted} was written as {spelling}")
            elif "\\" in spelling[Prefix.similarity(begun, spelling) :]:
                writer.note("escaped", "the string was escaped as JSON needs it")
            elif begun:
                writer.note("ended", f"the value ends after {spelling[-40:]}")
            self._end_value((yield from writer.look()))
            return True
        return None

    def _bare(self, spelling: str) -> str:
        value = spelling if self._writer.scanner else json.loads(spelling)
        return value if isinstance(value, str) else spelling

    def _put(self, start: int, data: bytes, path: Path) -> Steps[bool]:
        writer = self._writer
        if start == len(writer.text) and writer.scanner:
            # The blank before it is written again, so that the two become the usual token.
            start = len(writer.text.rstrip())
            data = (bytes(writer.text[start:]) or b" " * writer.text.endswith(b":")) + data
        kept = Prefix.similarity(bytes(writer.text[start:]), data)
        return writer.replace(start + kept, data[kept:], [b",", b"}", b"]"] if path else [b""])

    def _override(
        self, step: Step, wanted: Wanted, start: int, path: Path, place: Place
    ) -> Steps[bool]:
        """Leaves some valid value, as short as may be, for the method to replace or refuse."""
        writer, scanner = self._writer, self._writer.scanner
        is_label = any(s in map(encode, place.labels) for m in readings(wanted, place) for s in m)
        # Only a repeat in a list is a label and yet forbidden.
        is_item = is_label and path and isinstance(path[-1], int)
        if (
            is_item
            and scanner
            and scanner.comma
            and (yield from writer.replace(scanner.comma, b"]"))
        ):
            writer.note("overridden", f"the item {wanted} was written twice")
            return True
        writer.note("overridden", f"{wanted} is not allowed", path, str(wanted))
        self._to_rescore = bool(self._constraint.literals) and place.takes_only_labels
        if start < len(writer.text):
            self._settled = start
            return not self._to_rescore and (
                self._end_value(step) or (yield from self._end_string())
            )
        if place.shapes_of(String) and (yield from self._put(start, b'""', path)):
            self._settled = len(writer.text) - 2
            return True
        writer.put(step, step.best)
        self._settled = start + len(writer.text[start:]) - len(writer.text[start:].lstrip())
        return True

    def _end_string(self) -> Steps[bool]:
        """Its pattern wants more. Left to go on, the model would fight the mask to the end."""
        writer = self._writer
        if not (writer.mask and writer.scanner and writer.scanner.in_string):
            return False
        ending = writer.mask.shortest_ending(bytes(writer.text), of_string=True)
        if not ending or not (yield from writer.add(ending[:-1])):
            return False
        return self._end_value((yield from writer.look()))

    def _choose_word(self, step: Step) -> Steps[bool]:
        if (yield from unwrap_word(self._writer, step)):
            return True
        start = bent_word(self._writer, step)
        if start is None or (self._settled is not None and start <= self._settled):
            return False
        if end_word(self._writer, step):
            return True
        if not self._is_greedy:  # Every sample would get the same word.
            return False
        yield from choose_word(self._writer, start)
        self._settled = len(self._writer.text) - 1
        return True

    def _end_text(self) -> Steps[bool]:
        """The model wants to stop. Left to go on, it would write filler until its budget ends."""
        writer = self._writer
        ending = writer.text and writer.mask and writer.mask.shortest_ending(bytes(writer.text))
        if not ending or not (yield from writer.replace(len(writer.text), ending, [b""])):
            return False
        writer.note("ended", f"the grammar needs {ending.decode(errors='replace')!r} at the end")
        return self._end((yield from writer.look()), [b""])

    def _end_value(self, step: Step) -> bool:
        scanner = self._writer.scanner
        if scanner and not scanner.open_span:
            return False
        in_string = scanner and scanner.in_string
        return self._end(
            step, [b'"'] if in_string else [b"", b",", b"}", b"]"] if scanner else [b""]
        )

    def _enders(self, endings: Sequence[bytes]) -> TokenSet:
        initials = b"".join(ending or b"\0" for ending in endings)
        # Blanks may stand between a number and its bracket.
        return self._writer.vocabulary.starting_with(initials.replace(b"}", b"} \n"))

    def _end(self, step: Step, endings: Sequence[bytes]) -> bool:
        if (token := step.best_of(self._enders(endings))) is not None:
            self._writer.put(step, token)
        return token is not None


def _is_scaled(text: str, begun: str) -> bool:
    return len(text) > len(begun) + 2 and len(quantities(text)) > 1
