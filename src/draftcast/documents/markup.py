"""HTML and Word files as the text that their readers see. This runs in a worker process."""

import re
import zipfile
from pathlib import Path

from docx2python import docx2python
from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.html_engine import Inscriptis
from inscriptis.model.config import ParserConfig
from lxml.html import HTMLParser, fromstring

from draftcast.documents.limits import MAX_BYTES
from draftcast.errors import InputError

# What docx2python writes for a picture, and around a link's text.
_ADDED = re.compile(r'----(?:media/|Image alt text---->).*?(?:----|<)|<a href="[^"]*">|</a>')


def from_html(html: str) -> str:
    parser = HTMLParser(encoding="utf-8", huge_tree=True)  # Unclosed tags nest ever deeper.
    tree = fromstring(html.encode() + b"<p>", parser=parser)  # It refuses a page with no element.
    if faults := parser.error_log.filter_from_fatals():  # It has dropped all that follows.
        raise InputError(f"The HTML is damaged: {faults[0].message.strip()}.")
    config = ParserConfig(css=CSS_PROFILES["strict"], table_cell_separator=" | ")
    return _compact(Inscriptis(tree, config).get_text()).strip()


def from_docx(path: Path) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            if "word/" not in "".join(archive.namelist()):
                raise InputError(
                    "It is an archive or an Office file, but not docx. Unpack it, or save it as "
                    "PDF. A workbook's rows go to `draftcast batch`."
                )
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"Unpacked, it is larger than the limit of {MAX_BYTES:,} bytes.")
        with docx2python(path, duplicate_merged_cells=False) as content:
            rows = [row for table in content.document for row in table]
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The zip and XML libraries share no error class.
        raise InputError(f"The docx file is damaged: {error}") from None
    lines = (
        " | ".join(map(" ".join, row)) if row[1:] else "\n".join(row[0]) for row in rows if row
    )
    return _compact(_ADDED.sub("", "\n".join(lines)))


def _compact(text: str) -> str:
    """Blanks that only line things up would cost a model tokens."""
    lines = (" ".join(line.split()) for line in text.splitlines())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line if line.strip("| ") else "" for line in lines))
