"""A text file that is read more than once."""

from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

from draftcast.errors import InputError
from draftcast.files import WINDOWS_1252, find_encoding, read_bytes


def unless_unicode(path: Path, encoding: str | None) -> str | None:
    """The rows' encoding, for a file that goes with them and may have been saved elsewhere."""
    if encoding and path.is_file():
        with suppress(InputError):
            if TextFile(path).encoding != WINDOWS_1252:
                return None
    return encoding


class TextFile:
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        remedy = "name its encoding, as in --encoding cp1251, or save it as UTF-8"
        self.encoding = encoding or find_encoding(read_bytes(path), path, remedy)

    def lines(self) -> Generator[str, None, None]:
        try:
            with self.path.open(encoding=self.encoding) as file:
                yield file.readline().removeprefix("\ufeff")
                yield from file
        except LookupError:
            raise InputError(
                f"There is no encoding {self.encoding!r}. Some are utf-8, utf-16-le, cp1250, "
                "cp1251, mac-roman, shift-jis and gbk."
            ) from None
        except UnicodeError as error:
            raise InputError(
                f"{self.path} is not in {self.encoding}. Name its encoding with --encoding."
            ) from error
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error
