"""HTML and Word files as the text that their readers see. This runs in a worker process."""

import io
import re
import zipfile
from pathlib import Path

from docx2python import docx2python
from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.html_engine import Inscriptis
from inscriptis.model.config import ParserConfig
from lxml import etree
from lxml.html import HtmlElement, HTMLParser, fromstring

from draftcast.documents.limits import MAX_BYTES
from draftcast.errors import InputError

# What docx2python writes for a picture, and around a link's text.
_ADDED = re.compile(r'----(?:media/|Image alt text---->).*?(?:----|<)|<a href="[^"]*">|</a>')
_NUMBER = re.compile(r"\s*[-+\u2212]?\d")  # Raised, it would run into the number before it.
_NOT_XML = re.compile(r"[\x00-\x1f\ufffe\uffff]")  # lxml parses these, but cannot be given them.

_HTML_MISREAD = "//*[@hidden or self::template or self::input or self::select or self::sup]"
_SILENT_INPUTS = "hidden", "password", "submit", "reset", "button", "image", "file"

_MC = "http://schemas.openxmlformats.org/markup-compatibility/2006"
_RAISED = "w:rPr/w:vertAlign/@w:val = 'superscript'"
# What docx2python misreads, and the text that stands for it. None leaves it out.
_WORD_MISREAD = {
    "//w:del": None,
    "//w:moveFrom": None,
    "//w:r[w:rPr/w:vanish[not(@w:val = '0' or @w:val = 'false' or @w:val = 'off')]]": None,
    "//mc:Fallback[../mc:Choice//w:t]": None,
    "//w:noBreakHyphen": "-",
    "//w:cr": "\n",
    "//w:ptab": " ",
    "//w:footnoteReference": " [footnote{id}]",
    "//w:endnoteReference": " [endnote{id}]",
    f"//w:r[{_RAISED}][not(preceding-sibling::w:r[1][{_RAISED}])]"
    f"/w:t[1][re:test(., '^{_NUMBER.pattern}')]": "^{text}",
}


def from_html(html: str) -> str:
    parser = HTMLParser(encoding="utf-8", huge_tree=True)  # Unclosed tags nest ever deeper.
    tree = fromstring(html.encode() + b"<p>", parser=parser)  # It refuses a page with no element.
    if faults := parser.error_log.filter_from_fatals():  # It has dropped all that follows.
        raise InputError(f"The HTML is damaged: {faults[0].message.strip()}.")
    for element in reversed(tree.xpath(_HTML_MISREAD)):  # Inner ones first.
        if (text := _shown(element)) is not None:
            element.tag, element.text, element[:] = "span", _NOT_XML.sub(" ", text), []
    config = ParserConfig(css=CSS_PROFILES["strict"], table_cell_separator=" | ")
    return _compact(Inscriptis(tree, config).get_text()).strip()


def _shown(element: HtmlElement) -> str | None:
    """None if it may stay as it is."""
    if element.tag == "template" or "hidden" in element.attrib:
        return ""
    if element.tag == "sup":
        return f"^{text}" if _NUMBER.match(text := element.text_content()) else None
    if element.tag == "select":
        first = [] if element.multiple else element.xpath("(.//option)[1]")
        chosen = element.xpath(".//option[@selected]") or first
        return f" {', '.join(option.text_content().strip() for option in chosen)} "
    if element.checkable:
        return " [x] " if element.checked else " [ ] "
    return "" if element.type in _SILENT_INPUTS else f" {element.get('value', '')} "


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
            mended = _mended(archive)
        with docx2python(mended, duplicate_merged_cells=False) as content:
            rows = [row for table in content.document for row in table]
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The zip and XML libraries share no error class.
        raise InputError(f"The docx file is damaged: {error}") from None
    lines = (
        " | ".join(map(" ".join, row)) if row[1:] else "\n".join(row[0]) for row in rows if row
    )
    return _compact(_ADDED.sub("", "\n".join(lines)))


def _mended(archive: zipfile.ZipFile) -> io.BytesIO:
    """A copy, since docx2python merges hidden runs with shown ones as soon as it parses them."""
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as mended:
        for name in dict.fromkeys(archive.namelist()):
            if name.endswith(".rels"):
                mended.writestr(name, archive.read(name))
            elif name.startswith("word/") and name.endswith(".xml"):
                mended.writestr(name, _mended_part(archive.read(name)))
    return copy


def _mended_part(xml: bytes) -> bytes:
    root = etree.fromstring(xml)
    if not (word := root.nsmap.get("w")):
        return xml
    spaces = {"w": word, "mc": _MC, "re": "http://exslt.org/regular-expressions"}
    for misread, text in _WORD_MISREAD.items():
        for element in root.xpath(misread, namespaces=spaces):
            if text is None:
                element.getparent().remove(element)
            else:
                element.tag = f"{{{word}}}t"
                element.text = text.format(id=element.get(f"{{{word}}}id"), text=element.text)
    return bytes(etree.tostring(root, encoding="utf-8"))


def _compact(text: str) -> str:
    """Blanks that only line things up would cost a model tokens."""
    lines = (" ".join(line.split()) for line in text.splitlines())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line if line.strip("| ") else "" for line in lines))
