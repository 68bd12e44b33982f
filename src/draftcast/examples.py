"""Solved rows, as the caller gives them, and as outputs of one type."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from draftcast.constraints import Constraint, InvalidValueError, compile_constraint
from draftcast.constraints.shapes import Object
from draftcast.conversation import Prompt, read_conversation
from draftcast.documents.excerpt import Excerpt, excerpts
from draftcast.errors import InputError
from draftcast.files import dump_json, parse_json
from draftcast.messages import Message, Messages
from draftcast.rows import Row, Source
from draftcast.rows.labels import read_label, spelt_as_wanted
from draftcast.rows.text_file import unless_unicode

MAX_EXAMPLES = 10_000


@dataclass(frozen=True)
class Example:
    """Plain data, so that a stored job can tell whether it still has the same ones."""

    messages: Messages
    value: str  # As JSON.
    is_text: bool = False  # Whether it comes from a table, whose cells have no types.
    is_columns: bool = False  # Whether `value` is a whole row, which holds the value's fields.
    own_type: str | None = None  # The source of the row's own output type.


Examples = tuple[Example, ...]


def read_examples(given: Any, template: str | None = None, encoding: str | None = None) -> Examples:
    """From pairs of prompt and value, or a file, which may need the job's own `template`."""
    if isinstance(given, tuple) and all(isinstance(each, Example) for each in given):
        return given
    if isinstance(given, str | os.PathLike):
        items: Iterable[Any] = _open(Path(given), template, encoding).rows()
    elif isinstance(given, Iterable) and not isinstance(given, Mapping | bytes):
        items = given
    else:
        raise InputError("`examples` takes a list of (prompt, value) pairs, or a file's path.")
    examples = []
    for number, item in enumerate(items, 1):
        if number > MAX_EXAMPLES:
            raise InputError(f"There may be {MAX_EXAMPLES:,} examples at most.")
        try:
            examples.append(_from_row(item) if isinstance(item, Row) else _from_pair(item))
        except InputError as error:
            raise InputError(f"Example {number} cannot be used. {error}") from None
    return tuple(examples)


def in_writing(prompt: Prompt) -> Messages:
    """With its documents as plain text, so that an example needs no file once it is read."""

    def written(message: Message) -> Message:
        if not any(excerpts((message,))):
            return message
        texts = (p.document.text if isinstance(p, Excerpt) else p.text for p in message.parts)
        return Message.of(message.role, "\n\n".join(texts))

    return tuple(map(written, read_conversation(prompt, None)))


def _open(path: Path, template: str | None, encoding: str | None) -> Source:
    encoding = unless_unicode(path, encoding)
    try:
        return Source(path, template, encoding=encoding)
    except InputError:
        with suppress(InputError):
            return Source(path, encoding=encoding)  # It may have prompts of its own.
        raise


def _from_pair(pair: Any) -> Example:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError("It must be a pair of a prompt and a value.")
    try:
        value = to_jsonable_python(pair[1], by_alias=True)
    except PydanticSerializationError as error:
        raise InputError(f"Its value is not JSON data: {error}") from None
    return Example(in_writing(pair[0]), dump_json(value))


def _from_row(row: Row) -> Example:
    value, is_columns = row.label(), not row.has_expected
    own_type = None if (given := row.output_type()) is None else compile_constraint(given).source
    messages = in_writing(row.prompt())
    return Example(messages, dump_json(value), row.is_text, is_columns, own_type)


def solved(
    examples: Examples, constraint: Constraint[Any] | None, context: Any
) -> Iterator[tuple[Messages, str]]:
    """Each prompt with its output. A row that names another output type may be left out."""
    source = constraint and constraint.source
    has_own = any(example.own_type == source for example in examples if example.own_type)
    for number, example in enumerate(examples, 1):
        is_foreign = example.own_type not in (None, source)
        try:
            if not (is_foreign and has_own):
                yield example.messages, _output(example, constraint, context)
        except InvalidValueError as error:
            if not is_foreign:
                raise InputError(
                    f"Example {number} does not fit the output type: {error}"
                ) from None


def _output(example: Example, constraint: Constraint[Any] | None, context: Any) -> str:
    value = read_label(parse_json(example.value), constraint, example.is_text, example.is_columns)
    text: str = (
        dump_json(_as_masked(value, constraint, ())) if constraint and constraint.is_json else value
    )
    if constraint:
        constraint.parse(text, context)
    return text


def _as_masked(value: Any, constraint: Constraint[Any], path: tuple[str | int, ...]) -> Any:
    """With its keys and numbers as the mask will have them."""
    if isinstance(value, list):
        return [_as_masked(item, constraint, (*path, at)) for at, item in enumerate(value)]
    if type(value) in (int, float):
        return spelt_as_wanted(value, constraint.place(path))
    if not isinstance(value, dict):
        return value
    shapes = constraint.place(path).shapes_of(Object)
    fitting = next((s.properties for s in shapes if s.properties.keys() >= value.keys()), {})
    keys = dict.fromkeys([*(key for key in fitting if key in value), *value])
    return {key: _as_masked(value[key], constraint, (*path, key)) for key in keys}
