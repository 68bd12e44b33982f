"""A plan: options and examples in one TOML file. docs/trust.md gives the format."""

import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import tomlkit
from pydantic import BaseModel, ConfigDict, ValidationError

from draftcast.conversation import read_conversation
from draftcast.declaring import causes
from draftcast.errors import InputError
from draftcast.examples import Example
from draftcast.files import parse_json, read_text
from draftcast.prompts import Prompts
from draftcast.tools.prompted import as_text

VERSION = 1
_LONGEST = 50_000_000  # Characters.


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Row(_Strict):
    prompt: str | list[dict[str, str]]
    value: str  # As JSON, since TOML has no null.
    is_text: bool = False
    is_columns: bool = False


class _Group(_Strict):
    type: str | None = None
    rows: list[_Row]


class _Plan(_Strict):
    version: Literal[1]
    model: str | None = None
    options: dict[str, Any] = {}
    prompts: dict[str, str] = {}
    examples: list[_Group] = []


def read_plan(path: Path) -> dict[str, Any]:
    """Its options, not yet checked."""
    try:
        data = tomllib.loads(read_text(path, _LONGEST))
        if isinstance(version := data.get("version"), int) and version > VERSION:
            raise InputError(f"{path} is a plan of version {version}. Upgrade draftcast to use it.")
        plan = _Plan.model_validate(data)
        options = {name: tuple(x) if isinstance(x, list) else x for name, x in plan.options.items()}
        examples = tuple(_example(row, group) for group in plan.examples for row in group.rows)
        prompts = Prompts(**plan.prompts)
    except ValidationError as error:
        found = causes(error.errors(), data).items()
        faults = "; ".join(f"`{key}`: {cause or 'there is no such key'}" for key, cause in found)
        raise InputError(f"{path} is not a plan: {faults}.") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a plan: {error}") from None
    if "plan" in options or "examples" in options:  # A plan from elsewhere must open no file.
        raise InputError(f"{path} is not a plan: its options may not name another file.")
    return options | {"examples": examples, "prompts": prompts, "tuned_on": plan.model}


def plan_text(model: str, options: Mapping[str, Any], notes: Sequence[str]) -> str:
    """`options` are those that the plan is to set."""
    plain, groups = dict(options), defaultdict(list)
    for example in plain.pop("examples", ()):
        turns = [{"role": m.role, "content": as_text(m)} for m in example.messages]
        prompt = turns[0]["content"] if len(turns) == 1 else turns
        flags = {"is_text": example.is_text, "is_columns": example.is_columns}
        groups[example.own_type].append(_Row(prompt=prompt, value=example.value, **flags))
    texts = asdict(plain.pop("prompts", Prompts()))
    plan = _Plan(
        version=1,
        model=model,
        options=plain,
        prompts={name: text for name, text in texts.items() if text != getattr(Prompts, name)},
        examples=[_Group(type=source, rows=rows) for source, rows in groups.items()],
    )
    comments = "".join(f"# {' '.join(note.split())}\n" for note in notes)
    return comments + tomlkit.dumps(plan.model_dump(exclude_defaults=True))


def _example(row: _Row, group: _Group) -> Example:
    parse_json(row.value)
    messages = read_conversation([row.prompt] if isinstance(row.prompt, str) else row.prompt, None)
    return Example(messages, row.value, row.is_text, row.is_columns, group.type)
