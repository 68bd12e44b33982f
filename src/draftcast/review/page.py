"""Writes the page: one file with its rows, style and script, which may load nothing else."""

import base64
import gzip
import hashlib
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from draftcast.errors import InputError
from draftcast.files import replacing
from draftcast.journal import encode_line
from draftcast.review.item import Item
from draftcast.review.pictures import Pictures
from draftcast.views.page import is_page

_OPENING = '<!doctype html>\n<html lang="en" data-draftcast-review="'
_SCRIPTS = ("dom", "json", "kinds", "answers", "sources", "fields", "list", "main")


def write_page(path: Path, title: str, items: Iterable[Item], *, like: Path) -> int:
    """A new page gets the permissions of `like`, the file whose contents it shows.

    Gives the number of pictures that are left out.
    """
    if not path.resolve().parent.is_dir():
        raise InputError(f"Cannot create {path}: its folder does not exist.")
    if path.exists() and not is_review_page(path):
        raise InputError(f"{path} exists, and is not a review page. Move it, or name another file.")
    style, script = _asset("page.css"), "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    page = Template(_asset("page.html")).substitute(
        title=escape(title),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=_packed(items, pictures := Pictures()),
    )
    with replacing(path, path if path.exists() else like) as file:
        file.write(page.encode(errors="replace"))
    return pictures.missing


def is_review_page(path: Path) -> bool:
    return is_page(path, _OPENING)


def _packed(items: Iterable[Item], pictures: Pictures) -> str:
    """Compressed, as rows repeat their template. In base64, no text can end the script element."""
    lists: dict[tuple[str, ...], int] = {}

    def row(item: Item) -> dict[str, Any]:
        labels = {name: lists.setdefault(own, len(lists)) for name, own in item.labels.items()}
        return vars(item) | {"labels": labels, "pages": pictures.of(item.pages)}

    rows = list(map(row, items))
    data = encode_line({"rows": rows, "labels": list(lists)})
    return base64.b64encode(gzip.compress(data, compresslevel=6, mtime=0)).decode()


def _asset(name: str) -> str:
    return (files("draftcast.review") / "assets" / name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
