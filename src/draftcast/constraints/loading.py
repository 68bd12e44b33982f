"""Constraints from files and from `module:Class` names."""

import importlib
import re
import sys
from functools import reduce
from pathlib import Path
from typing import Any

from draftcast.constraints.constraint import Grammar
from draftcast.constraints.limits import MAX_CHARACTERS, reading_yaml
from draftcast.constraints.sandbox import CHECKERS
from draftcast.errors import ConstraintError
from draftcast.files import parse_json, read_text


def load_grammar(path: Path) -> Grammar:
    return Grammar(read_text(path, MAX_CHARACTERS))


def load_schema(source: str) -> Any:
    """A JSON or YAML schema file, or the Python type that `module:Class` names."""
    if (imported := _import_named(source)) is not None:
        return imported
    schema = _read_data(source)
    if not isinstance(schema, dict | bool):
        raise ConstraintError(f"{source} is not a JSON Schema: it must hold one object.")
    return schema


def load_tools(source: str) -> Any:
    """A file of OpenAI tool definitions, or the functions that `module:name` names."""
    tools = _import_named(source) or _read_data(source)
    if isinstance(tools, dict) and "tools" in tools:
        return tools["tools"]
    return tools if isinstance(tools, list | tuple) else [tools]


def _import_named(source: str) -> Any:
    if source.lstrip().startswith(("{", "[")):
        raise ConstraintError("Give a file's path, not its text.")
    name = re.fullmatch(r"([\w.]+):([\w.]+)", source)
    return _import_type(name[1], name[2]) if name and not Path(source).exists() else None


def _read_data(source: str) -> Any:
    path = Path(source)
    text = read_text(path, MAX_CHARACTERS)
    is_json = path.suffix.lower() not in (".yaml", ".yml") and (
        path.suffix.lower() == ".json" or text.lstrip().startswith("{")
    )
    if not is_json:
        from draftcast.constraints.yaml_text import read_yaml  # Slow to import.

        return CHECKERS.run(reading_yaml(text), read_yaml, text, str(path))
    try:
        return parse_json(text)
    except ValueError as error:
        raise ConstraintError(f"{path} is not valid JSON: {str(error)[:400]}") from error


def _import_type(module: str, name: str) -> Any:
    if "" not in sys.path:
        sys.path.insert(0, "")  # As `python -m` does, look in the current folder.
    try:
        return reduce(getattr, name.split("."), importlib.import_module(module.removesuffix(".py")))
    except Exception as error:  # The user's module may raise anything.
        raise ConstraintError(f"Cannot load {module}:{name}: {error}") from error
