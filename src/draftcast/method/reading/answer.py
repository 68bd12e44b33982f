"""Chooses how the documents are read, and says in the result what was."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from draftcast.constraints import Constraint, pointer
from draftcast.documents.excerpt import Excerpt, excerpts, merged
from draftcast.documents.layout import Extent
from draftcast.errors import OutputError, PromptTooLongError, missing_extra
from draftcast.events import Progress
from draftcast.messages import Messages
from draftcast.method.reading.assembly import assembled
from draftcast.method.reading.lists import collect
from draftcast.method.reading.opening import check_has_text, in_thread, opened
from draftcast.method.reading.reader import Ask, Reader, labelled, stopped_at
from draftcast.method.reading.shares import WIDE, Share, shares_of
from draftcast.method.run import Run
from draftcast.record import Field, Origin, Reading
from draftcast.result import Result
from draftcast.similarity import load_embedder

Read = Mapping[str, Sequence[Extent]]  # By file.

# In bytes, of which a token has about four. Documents get half of the context.
_FOR_EACH_TOKEN = 2
_UNKNOWN_ROOM = 200_000  # For a server. It says so if that is too much.
_SMALL_ROOM = 8000
_WHOLE_LIST = 3000
_LONG_LIST = 20  # Items.


async def answer_from_documents(
    messages: Messages, constraint: Constraint[Any] | None, run: Run, ask: Ask
) -> Result[Any]:
    files = await opened(list(excerpts(messages)), run)
    by_name = {file.name: file for file in files}
    messages = tuple(
        replace(m, parts=tuple(by_name[p.name] if isinstance(p, Excerpt) else p for p in m.parts))
        for m in messages
    )
    asked: list[Messages] = []

    async def noting(prompt: Messages, wanted: Constraint[Any] | None, own: Run) -> Result[Any]:
        asked.append(prompt)
        try:
            return await ask(prompt, wanted, own)
        except PromptTooLongError:
            asked.remove(prompt)
            raise

    try:
        result, read = await _answer(messages, constraint, run, noting, files)
    except OutputError as error:
        shown = [part for prompt in asked for part in excerpts(prompt)]
        error.usage = run.usage
        error.read = [
            _reading(file, [s for p in shown if p.name == file.name for s in p.spans]).to_dict()
            for file in files
        ]
        raise
    fields = await asyncio.to_thread(_boxed, result.fields, files)
    readings = tuple(_reading(file, read.get(file.name, ())) for file in files)
    return replace(result, fields=fields, read=readings, usage=run.usage)


async def _answer(
    messages: Messages, constraint: Constraint[Any] | None, run: Run, ask: Ask, files: list[Excerpt]
) -> tuple[Result[Any], Read]:
    contexts = [engine.profile.context for engine in (run.drafter, run.projector)]
    room = min(context * _FOR_EACH_TOKEN if context else _UNKNOWN_ROOM for context in contexts)
    size = sum(len(file.text.encode()) for file in files)
    shares = await asyncio.to_thread(shares_of, constraint)
    is_wide = len(shares) > 1 and sum(share.width for share in shares) > WIDE
    is_listing = size > _WHOLE_LIST and any(share.is_list for share in shares)
    # A caller's draft is of the whole value.
    if run.options["draft"] is not None:
        shares, is_wide, is_listing = (Share(),), False, False
    if size <= room and not is_wide and not is_listing:
        try:
            result = await ask(labelled(messages, len(files)), constraint, run)
        except PromptTooLongError:
            room = min(size * 2 // 3, _SMALL_ROOM)
        else:
            ends = (stopped_at(result, f.name, len(f.text), _LONG_LIST) for f in files)
            if not any(share.is_list for share in shares) or not any(ends):
                return result, {file.name: file.spans for file in files}
            run.preview.withdraw("the list may go on")
    for file in files:
        check_has_text(replace(file, picture=None, text=file.quoted))
    with missing_extra("documents", "Reading a long document"):
        from draftcast.documents.passages import Passages

    passages = await asyncio.to_thread(Passages, files)
    is_ranked = size > room and not all(share.is_list for share in shares)
    if is_ranked and (embedder := await asyncio.to_thread(load_embedder, run.options["embedder"])):
        await in_thread(partial(passages.embed, embedder), "Indexing", run)
    reader = Reader(messages, constraint, run, ask, passages, room)
    result = await _by_shares(reader, shares)
    return result, {
        n: [p[1:] for p in own if p in reader.read] for n, own in passages.by_file.items()
    }


async def _by_shares(reader: Reader, shares: Sequence[Share]) -> Result[Any]:
    from draftcast.method.reading.evidence import find

    run, findings = reader.run, []
    is_whole = len(shares) == 1 and not shares[0].is_list
    for at, share in enumerate(shares):
        run.emit(Progress("Reading", at, len(shares)))
        way = collect(reader, share) if share.is_list else find(reader, share, is_whole=is_whole)
        findings.append(await way)
    if is_whole or not reader.constraint:
        result = findings[0].results[0]
    else:
        result = await asyncio.to_thread(assembled, findings, reader.constraint, run)
        run.preview.show(result.text, "")
    doubts = [pointer(path) for finding in findings for path in finding.doubts]
    if {passage.file for passage in reader.read} != reader.passages.by_file.keys():
        doubts.append("")
    return replace(result, review=list(dict.fromkeys([*result.review, *doubts])))


def _boxed(fields: Sequence[Field], files: list[Excerpt]) -> tuple[Field, ...]:
    sources = [one.source for one in fields if one.source]
    boxes = {
        file.name: file.document.boxes([(s.start, s.end) for s in sources if s.file == file.name])
        for file in files
    }

    def boxed(source: Origin | None) -> Origin | None:
        own = source and boxes.get(source.file or "", {}).get((source.start, source.end))
        return replace(source, boxes=tuple(own)) if source and own else source

    return tuple(replace(one, source=boxed(one.source)) for one in fields)


def _reading(file: Excerpt, spans: Sequence[Extent]) -> Reading:
    contents, text = file.document.contents(), file.document.text
    read = merged(spans, text)
    edges = [0, *(edge for span in read for edge in span), len(text)]
    return Reading(
        file.name,
        len(text),
        len(contents.pages) if contents.has_pages else None,
        not any(text[a:b].strip() for a, b in zip(edges[::2], edges[1::2], strict=True)),
        tuple(Origin(a, b, text[a:b], page=contents.page_at(a)) for a, b in read),
    )
