"""What the ways of reading share: the call, and how a part of it is asked of some passages."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from draftcast.concurrency import map_in_order
from draftcast.constraints import Constraint
from draftcast.documents.excerpt import Excerpt, excerpts
from draftcast.errors import OutputError, PromptTooLongError, TruncatedError
from draftcast.events import Progress
from draftcast.examples import Example
from draftcast.files import dump_json, parse_json
from draftcast.messages import Message, Messages, Part, Text
from draftcast.method.preview import Preview
from draftcast.method.reading.shares import Share, constraint_for, part_of
from draftcast.method.run import Run
from draftcast.method.shots import make_pool
from draftcast.result import Result

if TYPE_CHECKING:
    from draftcast.documents.passages import Passage, Passages

Ask = Callable[[Messages, Constraint[Any] | None, Run], Awaitable[Result[Any]]]

# In bytes, of which a token has about four. Asked for more at once, small models skip items.
_WINDOW = 1000
_MANY, _ROOM_FOR = 8, 3  # Items.
_AT_ONCE = 8


@dataclass(frozen=True)
class Window:
    passages: Sequence["Passage"]
    result: Result[Any] | None = None  # None if the model gave no valid output.
    error: str = ""


@dataclass
class Reader:
    messages: Messages
    constraint: Constraint[Any] | None
    run: Run
    ask: Ask
    passages: "Passages"
    room: int  # Bytes of documents that one prompt may hold.
    read: set["Passage"] = field(default_factory=set)  # By the model, with a valid answer.

    @property
    def request(self) -> str:
        """The caller's own words."""
        turn = next(m for m in reversed(self.messages) if m.role == "user")
        return " ".join(part.text for part in turn.parts if not isinstance(part, Excerpt))

    def size(self, passages: Iterable["Passage"]) -> int:
        return sum(len(self.passages.text(passage).encode()) for passage in passages)

    def quoted(self, passages: Sequence["Passage"]) -> list[Excerpt]:
        files = excerpts(self.messages)
        spans = ((f, [p[1:] for p in passages if p.file == f.name]) for f in files)
        return [replace(file, picture=None).showing(own) for file, own in spans if own]

    async def answer(
        self, shown: Sequence[Part], share: Share | None, *, is_relaxed: bool = False
    ) -> Result[Any]:
        """`shown` takes the documents' place. Without a share, it is the call's own answer."""
        messages = labelled(_with(self.messages, shown), len(self.passages.by_file))
        if share is None or not self.constraint:
            return await self.ask(messages, self.constraint, self.run)
        own = await asyncio.to_thread(constraint_for, self.constraint, share, is_relaxed=is_relaxed)
        options = self.run.options | {"examples": await asyncio.to_thread(self._examples, share)}
        quiet = replace(self.run, emit=_ignore, preview=Preview(_ignore))
        return await self.ask(messages, own, replace(quiet, options=options))

    async def sweep(self, share: Share, doing: str) -> list[Window]:
        """Asks every part of every document."""
        planned, done = list(self._windows()), 0
        found: list[Window] = []
        self.run.emit(Progress(doing, done, len(planned)))
        async for windows in map_in_order(lambda own: self._try(own, share), planned, _AT_ONCE):
            found += windows
            self.run.emit(Progress(doing, done := done + 1, len(planned)))
        if not any(window.result for window in found):
            raise OutputError(found[0].error)
        return found

    def _windows(self) -> Iterable[Sequence["Passage"]]:
        for own in self.passages.by_file.values():
            start = size = 0
            for at, passage in enumerate(own):
                size += self.size([passage])
                if size > min(_WINDOW, self.room) and start < at:
                    yield own[start:at]
                    start, size = at, self.size([passage])
            yield own[start:]

    async def _try(self, passages: Sequence["Passage"], share: Share) -> list[Window]:
        """A window that fails is tried in halves, so that little is left unread."""
        # With a little of what follows, a window has the end of whatever its edge cuts.
        shown = [*self.passages.heading(passages[0]), *passages, self.passages.after(passages[-1])]
        try:
            result = await self.answer(self.quoted(shown), share, is_relaxed=True)
            if result.truncated:
                raise TruncatedError("The output was cut off. Raise `max_tokens`.")
        except (OutputError, PromptTooLongError) as error:
            if len(passages) == 1 and isinstance(error, PromptTooLongError):
                raise
            if len(passages) == 1:
                return [Window(passages, error=str(error))]
            halves = passages[: len(passages) // 2], passages[len(passages) // 2 :]
            return [window for own in halves for window in await self._try(own, share)]
        self.read.update(passages)
        end = stopped_at(result, passages[-1].file, passages[-1].end, _MANY)
        rest = [passage for passage in passages[1:] if end and passage.end > end]
        return [Window(passages, result), *(await self._try(rest, share) if rest else ())]

    def _examples(self, share: Share) -> tuple[Example, ...]:
        options = self.run.options
        pool = make_pool(options["examples"], self.constraint, options["validation_context"])
        return tuple(
            Example(
                (Message.of("user", pool.instruction + shot.text),)
                if pool.instruction
                else shot.messages,
                dump_json(part_of(parse_json(shot.output), share.fields)),
            )
            for shot in pool.shots
        )


def stopped_at(result: Result[Any], file: str, end: int, least: int) -> int | None:
    """Where a long list ends, if the text has room for more. A model may take a page's foot for
    the end of the list.
    """
    listed = [f for f in result.fields if any(isinstance(step, int) for step in f.path)]
    sources = [one.source for one in listed if one.source and one.source.file == file]
    items = {one.path if isinstance(one.path[-1], int) else one.path[:-1] for one in listed}
    if len(items) < least or not sources:
        return None
    first, last = min(s.start for s in sources), max(s.end for s in sources)
    return last if end - last > _ROOM_FOR * (last - first) / len(items) else None


def labelled(messages: Messages, files: int) -> Messages:
    """Of several files, each is named, so that the request can speak of them."""

    def parts(part: Part) -> list[Part]:
        if files > 1 and isinstance(part, Excerpt):
            return [Text(f"File {part.name}:"), part]
        return [part]

    return tuple(replace(m, parts=tuple(q for p in m.parts for q in parts(p))) for m in messages)


def _with(messages: Messages, shown: Sequence[Part]) -> Messages:
    """All of it stands where the last document did."""
    last = list(excerpts(messages))[-1]

    def parts(message: Message) -> tuple[Part, ...]:
        own = (shown if p is last else [] if isinstance(p, Excerpt) else [p] for p in message.parts)
        return tuple(part for each in own for part in each) or (Text("(See below.)"),)

    return tuple(replace(message, parts=parts(message)) for message in messages)


def _ignore(_: object) -> None:
    pass
