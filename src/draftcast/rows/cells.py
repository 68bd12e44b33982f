"""Columns' names, and cells as JSON data and as text."""

import math
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from draftcast.errors import InputError
from draftcast.files import dump_json


class Unreadable(str):
    """Stands for a cell without a usable value. It fails its row only if the job uses it."""

    problem: str

    def __new__(cls, shown: str, problem: str) -> "Unreadable":
        cell = super().__new__(cls, shown)
        cell.problem = problem
        return cell


class Formatted(str):
    """A workbook's number as its sheet shows it, which may be rounded or have a unit."""

    digits: str

    def __new__(cls, shown: str, digits: str) -> "Formatted":
        cell = super().__new__(cls, shown)
        cell.digits = digits
        return cell


def usable(cell: Any) -> Any:
    if isinstance(cell, Unreadable):
        raise InputError(cell.problem)
    return cell


def column_key(name: str) -> str:
    # Files that were joined with `cat` have a byte-order mark at each seam.
    return " ".join(name.lstrip("\ufeff").casefold().split())


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else dump_json(value)


def json_cell(value: Any) -> Any:
    """A typed cell as JSON data. NaN and NaT are how data frames spell a missing value."""
    value = value.tolist() if hasattr(value, "tolist") else value  # From NumPy.
    match value:
        case None | bool() | int() | str():
            return value
        case float() | Decimal() | datetime() if value != value:
            return None
        case float() | Decimal():
            return str(value) if value in (math.inf, -math.inf) else value
        case datetime() if value.time() == time() and value.tzinfo is None:
            return value.date().isoformat()
        case date() | time():
            return str(value)
        case Mapping():
            return {str(name): json_cell(member) for name, member in value.items()}
        case list() | tuple():
            return list(map(json_cell, value))
        case bytes():
            return Unreadable(f"({len(value)} bytes)", "A cell holds bytes, not text.")
    return str(value)
