"""A job's records as the rows of a review page."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from draftcast.batch.keys import digest
from draftcast.batch.ledger import Record, is_records, read_records
from draftcast.conversation import read_conversation
from draftcast.errors import InputError
from draftcast.files import dump_json, exact_number, parse_json
from draftcast.journal import Journal
from draftcast.review.item import Item, Passage, passages
from draftcast.review.labelled import labelled_row
from draftcast.review.pictures import PageOf
from draftcast.rows import ID_NAMES, Row, cell_text, column_key
from draftcast.rows.row import PROMPT_NAMES
from draftcast.rows.template import Template

_MOST_PAGES = 8  # For one row.


def read_items(path: Path, template: str | None = None) -> Iterator[Item]:
    """`template` stands in where a record is too old to hold its own."""
    if not is_records(path):
        raise InputError(
            f"{path} is not the output of `draftcast batch`, in a format that this release reads."
        )
    for _, record in read_records(Journal(path)):
        text = record.get("template", template)
        own = None if text is None else Template(text, needs_column="files" not in record)
        row = Row(record["row"], record["input"], template=own)
        try:
            item = _item(record, row)
            yield _with_files(item, record, row, path.parent) if "files" in record else item
        except InputError:
            raise
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise InputError(
                f"The record of row {row.number} in {path} is damaged: {error!r}."
            ) from error


def _item(record: Record, row: Row) -> Item:
    made, own_type = record.get("made", {}), _own_type(row)
    shown, is_usable = _input(record, row)
    folded = []
    if "value" not in record:
        is_text = "schema" not in own_type if own_type else made.get("constraint", "") is None
    else:
        is_text = record["value"] == record["text"]
        if not is_text and record["value"] != parse_json(record["text"], exact_number):
            folded.append(Passage("After validators and defaults", dump_json(record["value"])))
    used = row.template.columns if row.template else PROMPT_NAMES
    if others := [c for c in _columns(row) if column_key(c.heading) not in used and c not in shown]:
        folded.append(Passage("Other columns", "\n".join(map(": ".join, others))))
    return Item.of(
        record,
        id=cell_text(record["id"]),
        passages=shown,
        is_text=is_text,
        folded=folded,
        group=digest(own_type) if own_type else "",
        # What was asked, and not who answered: a label outlives a change of model.
        key=digest([record.get("key") or [record["job"], row.number], made.get("system")]),
        labelled=dump_json(labelled_row(row, record["id"])) if is_usable else None,
    )


def _with_files(item: Item, record: Record, row: Row, folder: Path) -> Item:
    """What is saved for a correction holds the text that was read, and so needs no file."""
    places = [(r["file"], 1) for r in record.get("read", []) if r["pages"] == 1]
    places += [(s["file"], s["page"]) for s in item.sources.values() if s and "page" in s]
    pages = [
        PageOf(name, page, folder / file["path"], file["digest"])
        for name, page in dict.fromkeys(places)
        if (file := record["files"].get(name)) and file["path"]
    ]
    quotes = [passage["quote"] for each in record.get("read", []) for passage in each["passages"]]
    words = [text for heading, text in item.passages[:1] if not heading]
    prompt = "\n\n".join(filter(None, [*words, *quotes]))
    labelled = {"id": record["id"], "prompt": prompt} | _own_type(row)
    return replace(
        item, pages=pages[:_MOST_PAGES], labelled=dump_json(labelled) if quotes else None
    )


def _input(record: Record, row: Row) -> tuple[list[Passage], bool]:
    """The prompt or else the columns, and whether the row could be asked again."""
    try:
        read_conversation([prompt] if isinstance(prompt := row.prompt(), str) else prompt, None)
    except InputError as error:
        is_old = "template" not in record and isinstance(row.data, dict)
        if is_old and row.template and "value" in record:
            raise InputError(f"--prompt does not fit row {row.number}. {error}") from None
        # An old row that reached the model had a template, which the user can give again.
        return [] if "files" in record else _columns(
            row
        ), is_old and not row.template and "text" in record
    return passages(prompt), True


def _columns(row: Row) -> list[Passage]:
    cells = row.data if isinstance(row.data, dict) else {"Unread row": row.data}
    return [Passage(name, cell_text(cell)) for name, cell in cells.items() if name not in ID_NAMES]


def _own_type(row: Row) -> dict[str, Any]:
    try:
        return row.own_type()
    except InputError:
        return {}
