"""What a stored record says of its own reliability, whichever release wrote it."""

from collections.abc import Mapping
from typing import Any


def row_confidence(record: Mapping[str, Any]) -> float | None:
    least = min(record.get("confidence", {}).values(), default=None)
    confidence: float | None = record.get("row_confidence", least)
    return confidence


def problem(record: Mapping[str, Any]) -> str | None:
    message: str | None = record.get("error", record.get("warning"))
    return message


def is_doubtful(record: Mapping[str, Any]) -> bool:
    return bool(problem(record) or record.get("review"))
