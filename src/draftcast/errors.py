"""The three ways a call fails. Each carries the command's exit code."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from draftcast.usage import Usage


class DraftcastError(Exception):
    """Base of every error that draftcast raises on purpose."""

    exit_code: int


class OutputError(DraftcastError):
    """The model gave no valid output. `text` is its last attempt, and is not a value."""

    exit_code = 1
    usage: Usage | None = None  # What the failed call cost.
    read: Sequence[dict[str, Any]] = ()  # What the model was shown of each document, as JSON data.

    draft_truncated = False

    def __init__(self, message: str, *, text: str = "", draft: str | None = None) -> None:
        super().__init__(message)
        self.text = text
        self.draft = draft


class TruncatedError(OutputError):
    """The output ran out of budget, or was stopped in a loop."""


class OverrideError(OutputError):
    """The constraint forbids the model's answer, or requires a value that is not there."""


class RefusalError(OutputError):
    """The model declined to answer, or the host's content filter stopped it."""


class InputError(DraftcastError, ValueError):
    """The caller's mistake: the same call will fail again."""

    exit_code = 2


class ConstraintError(InputError):
    """A schema, type, regex, choice or grammar cannot be used."""


class ModelError(InputError):
    """A model cannot be found, or is of a kind that cannot be loaded."""


class PromptTooLongError(InputError):
    """The prompt leaves no room for an answer in the model's context."""


class EngineError(DraftcastError):
    """The engine failed, through no fault of the request."""

    exit_code = 3


@contextmanager
def missing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wraps the imports that an extra provides."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the `{extra}` extra ({error.name} is missing). In draftcast's "
            f'folder, run: pip install ".[{extra}]"'
        ) from error
