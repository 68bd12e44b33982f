"""Files to text and positions, with no model."""

import base64
import io
import random
import subprocess
import sys

import pypdfium2
import pytest
from PIL import Image

from draftcast import Document, InputError
from draftcast.conversation import read_conversation
from draftcast.documents import limits
from draftcast.documents.excerpt import excerpts
from tests import papers
from tests.papers import RECEIPT_TEXT, paragraph, photo, saved


def box_of(document, quote):
    start = document.text.index(quote)
    ((box,),) = document.boxes([(start, start + len(quote))]).values()
    return box


def ink(document, page, box):
    """The share of a page's dark pixels that lie in the box."""
    picture = Image.open(io.BytesIO(document.picture(page))).convert("L")
    inside = picture.crop([x * side for x, side in zip(box, picture.size * 2, strict=True)])
    return sum(inside.histogram()[:128]) / sum(picture.histogram()[:128])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(encoding, tmp_path):
    (path := tmp_path / "note.md").write_bytes("# Café\r\nBMW: 5 €".encode(encoding))
    assert Document(path).text == Document(path.read_bytes()).text == "# Café\nBMW: 5 €"


def test_html_gives_what_a_reader_sees():
    page = (
        "<!DOCTYPE html><title>t</title><style>p {}</style><script>var total = 1</script><p>A &amp;"
        "\n  B<p style='display:none'>hidden<table><tr><td>Total<td>17.80</table>"
    )
    assert Document(page.encode()).text.split("\n") == ["A & B", "", "Total | 17.80"]


def test_html_with_unclosed_tags_is_read_to_its_end():
    assert Document(b"<html>" + b"<font><div>x" * 300).text.count("x") == 300


def test_docx_gives_its_header_and_its_tables_by_rows():
    cells = "".join(f"<w:tc>{paragraph(text)}</w:tc>" for text in ("Total", "17.80"))
    data = papers.docx(
        f"{paragraph('Zoë &lt;b&gt;')}<w:tbl><w:tr>{cells}</w:tr></w:tbl>", paragraph("Acme")
    )
    assert Document(data).text == "Acme\nZoë <b>\nTotal | 17.80"


@pytest.mark.parametrize("turn", [0, 90, 180])
def test_a_pdf_value_is_boxed_on_its_own_page(turn):
    made = pypdfium2.PdfDocument(papers.pdf("First page\nof two", "", "Zoë"))
    made[2].set_rotation(turn)
    made.save(buffer := io.BytesIO())
    document = Document(buffer.getvalue())
    assert document.text == "First page\nof two\n\n\n\nZoë"
    assert document.contents().page_at(document.text.index("Zoë")) == 3
    assert ink(document, 3, box_of(document, "Zoë")) > 0.95
    assert 0.1 < ink(document, 1, box_of(document, "two")) < 0.35


def test_a_filled_form_has_its_entries_beside_their_labels():
    document = Document(papers.form(Name="Ada Quill", Town="Leeds"))
    assert document.text == "Name Ada Quill\nTown Leeds"
    assert box_of(document, "Leeds")[0] == pytest.approx(0.25, abs=0.01)


def test_a_scanned_page_among_others_is_read_by_ocr():
    document = Document(papers.pdf("Cover letter", photo()))
    assert document.text == f"Cover letter\n\n{RECEIPT_TEXT}\nScanned with a phone"
    assert [page.is_scan for page in document.contents().pages] == [False, True]


def _by_exif():
    (exif := Image.Exif())[0x0112] = 6
    return saved(photo().rotate(90), "JPEG", exif=exif)


def _on_glass():
    image = Image.new("RGBA", photo().size, "black")
    image.putalpha(photo().convert("L").point(lambda level: 255 - level))
    return saved(image)


@pytest.mark.parametrize(
    "make",
    [
        _by_exif,
        _on_glass,
        lambda: saved(photo().rotate(4, Image.Resampling.BICUBIC, fillcolor="white"), "WEBP"),
        lambda: saved(photo().rotate(90)),
        lambda: saved(photo().rotate(180), "TIFF"),
    ],
    ids=["exif", "transparent", "skewed", "sideways", "upside down"],
)
def test_a_photo_reads_the_same_however_it_was_taken(make):
    document = Document(make())
    assert document.text == RECEIPT_TEXT
    assert 0.06 < ink(document, 1, box_of(document, "17.80")) < 0.16


def test_a_picture_is_passed_on_without_its_metadata():
    (exif := Image.Exif())[0x010E] = "taken at home"
    assert b"at home" not in Document(saved(photo(), "JPEG", exif=exif)).picture(1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "is empty"),
        (lambda: papers.pdf("Secret", password="open"), "encrypted"),
        (lambda: papers.pdf("Cut short")[:300], "PDF is damaged"),
        (lambda: saved(photo())[:900], "picture is damaged"),
        (lambda: b"<html>" + b"<div>x" * 5000, "HTML is damaged"),
        (lambda: papers.docx("<w:p>"), "docx file is damaged"),
        (lambda: papers.docx("")[:200], "docx file is damaged"),
        (lambda: papers.archive({"xl/workbook.xml": ""}), "not docx"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "older Office format"),
        (lambda: random.Random(0).randbytes(5000), "kind that is not read"),
        (lambda: saved(Image.new("1", (9000, 9000))), "64,000,000 pixels"),
        (lambda: saved(Image.new("1", (20000, 20000))), "64,000,000 pixels"),
        (lambda: papers.pdf(*[""] * 2001), "2,001 pages"),
        (lambda: papers.archive({"word/document.xml": bytes(limits.MAX_BYTES + 1)}), "Unpacked"),
    ],
)
def test_a_bad_file_gets_its_name_and_the_cause(make, cause):
    with pytest.raises(InputError, match=f"Cannot read bad. .*{cause}"):
        Document(make(), "bad").contents()


def test_a_pdf_that_only_forbids_editing_is_read():
    assert Document(papers.pdf("Open to all", password="")).text == "Open to all"


def test_a_path_is_checked_at_once(tmp_path):
    with (tmp_path / "big.pdf").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    for path, cause in [("big.pdf", "larger than"), ("none.pdf", "no file"), ("", "a folder")]:
        with pytest.raises(InputError, match=cause):
            Document(tmp_path / path)
    with pytest.raises(InputError, match="pass its bytes"):
        Document("The text itself. " * 500)


def test_a_saved_error_page_is_no_pdf():
    with pytest.raises(InputError, match="named as a PDF"):
        Document(b"<html>Not found</html>", "report.pdf").contents()


def test_without_the_extra_text_is_read_and_the_rest_names_it():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['PIL', 'pypdfium2', 'numpy']));"
        "from draftcast import Document; print(Document(b'plain').text); Document(b'%PDF-').text"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout == "plain\n"
    assert "`documents` extra" in run.stderr


DATA = base64.b64encode(b"Some text").decode()


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{DATA}"}},
        {"type": "input_image", "image_url": f"data:image/png;base64,{DATA}"},
        {"type": "file", "file": {"filename": "a", "file_data": f"data:text/plain;base64,{DATA}"}},
        {"type": "input_file", "filename": "a", "file_data": DATA},
        {"type": "image", "source": {"type": "base64", "data": DATA}},
        {"type": "document", "source": {"type": "text", "data": "Some text"}},
    ],
)
def test_every_api_has_its_inline_files(part):
    (file,) = excerpts(read_conversation([{"role": "user", "content": [part]}], None))
    assert file.document.text == "Some text"
