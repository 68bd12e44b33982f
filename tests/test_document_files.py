"""Files to text and positions, with no model."""

import base64
import io
import random
import subprocess
import sys
from types import SimpleNamespace

import pypdfium2
import pytest
from PIL import Image

from draftcast import Document, InputError
from draftcast.conversation import read_conversation
from draftcast.documents import limits, passages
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


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("windows-1250", "Najemca: Łukasz Wałęsa, mieszka w mieście Gdańsk"),
        ("windows-1251", "Арендатор Иван Петров живёт в Москве"),
        ("windows-1252", "£5 ½ ±2 °C €"),
        ("shift_jis", "借主は山田太郎です"),
    ],
)
def test_html_is_read_in_the_charset_that_it_declares(encoding, text):
    page = f'<!doctype html><html><head><meta charset="{encoding}"></head><p>{text}'
    assert Document(page.encode(encoding)).text == text


@pytest.mark.parametrize("head", ["", "<meta charset=ISO-8859-1>", "<meta charset=utf-8>"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_html_in_a_usual_encoding_needs_no_true_declaration(encoding, head):
    assert Document(f"<html>{head}<p>Café\r\n½ 5 €".encode(encoding)).text == "Café ½ 5 €"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("$12<sup>99</sup>, 1,450<sup><a>1</a></sup>, 10<sup>-3</sup>", "$12^99, 1,450^1, 10^-3"),
        ("1<sup>st</sup> $12<sup>.99</sup>", "1st $12.99"),
        ("a<p hidden>b<input value=c></p> d<template><p>e</template>", "a d"),
        ("Name<input value='Ann\x01Lee'>Town", "Name Ann Lee Town"),
        ("a<input type=hidden value=b><input type=PASSWORD value=c>", "a"),
        ("a<input style='display:none' value=b>", "a"),
        ("<input type=checkbox checked value=1>Pets<input type=radio>Car", "[x] Pets [ ] Car"),
        ("<select><option>A<option selected>B</select><select><option>C<option>D</select>", "B C"),
        ("<select multiple><option selected>A<option>B<option selected>C</select>", "A, C"),
    ],
)
def test_html_raised_numbers_hidden_parts_and_forms_read_as_shown(html, text):
    assert Document(f"<html><body>{html}".encode()).text == text


def run(text, style=""):
    return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"


def either(choice, fallback):
    both = f"<mc:Choice>{choice}</mc:Choice><mc:Fallback>{fallback}</mc:Fallback>"
    return f"<w:r><mc:AlternateContent>{both}</mc:AlternateContent></w:r>"


HYPHEN = "<w:r><w:noBreakHyphen/></w:r>"
RAISED = '<w:vertAlign w:val="superscript"/>'
TEXT_BOX = f"<w:txbxContent>{paragraph('Fee 20')}</w:txbxContent>"


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        ([run("3"), HYPHEN, run("5 years, "), HYPHEN, run("40")], "3-5 years, -40"),
        ([f"<w:del>{HYPHEN}</w:del><w:ins>{run('40')}</w:ins>"], "40"),
        ([f"<w:moveFrom>{run('Moved')}</w:moveFrom><w:moveTo>{run('Moved')}</w:moveTo>"], "Moved"),
        ([either(f"<w:drawing>{TEXT_BOX}</w:drawing>", f"<w:pict>{TEXT_BOX}</w:pict>")], "Fee 20"),
        ([either("<w:drawing/>", "<w:t>☺</w:t>")], "☺"),
        ([run("a"), run("b", "<w:vanish/>"), run("c", '<w:vanish w:val="0"/>')], "ac"),
        ([run("a"), "<w:r><w:cr/></w:r>", run("b"), "<w:r><w:ptab/></w:r>", run("c")], "a\nb c"),
        ([run("1,450"), '<w:r><w:footnoteReference w:id="1"/></w:r>'], "1,450 [footnote1]"),
        ([run("1,450"), '<w:r><w:endnoteReference w:id="2"/></w:r>'], "1,450 [endnote2]"),
        (
            [run("$12"), run("9", RAISED), run("9", RAISED), run(" 1"), run("st", RAISED)],
            "$12^99 1st",
        ),
    ],
)
def test_docx_reads_as_word_shows_it(runs, text):
    marked_up = f"<w:p>{''.join(runs)}</w:p>"
    assert Document(papers.docx(marked_up)).text.strip() == text
    assert Document(papers.docx("", header=marked_up)).text.strip() == text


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


def test_an_invisible_signature_leaves_columns_apart():
    texts = [(50, 700, "Rent is"), (50, 684, "900"), (320, 700, "Deposit is"), (320, 684, "2700")]
    document = Document(papers.with_widgets(texts, ["/FT /Sig /T (S) /F 132 /Rect [0 0 0 0]"]))
    assert document.text == "Rent is\n900\nDeposit is\n2700"
    assert box_of(document, "2700")[0] == pytest.approx(320 / 600, abs=0.01)


@pytest.mark.parametrize(
    "unit", ["word été 12 and more ", "2024-01-05 Café 4.50\n", "Hello there. It is 5.\n\n", "x"]
)
def test_a_long_text_is_cut_in_blocks_that_leave_no_trace(unit, monkeypatch):
    splitter, sizes = passages.TextSplitter(passages._SIZE), []

    def chunk_indices(text):
        sizes.append(len(text))
        return splitter.chunk_indices(text)

    spy = SimpleNamespace(chunk_indices=chunk_indices)
    monkeypatch.setattr(passages, "TextSplitter", lambda _: spy)
    text = unit * (45_000 // len(unit))
    whole = [(start, start + len(own)) for start, own in splitter.chunk_indices(text)]
    assert list(passages._cut(text)) == whole
    assert max(sizes) == 20_000


def test_blank_blocks_do_not_end_the_cutting():
    assert list(passages._cut(f"a{' ' * 50_000}b")) == [(0, 1), (50_001, 50_002)]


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
        (lambda: b"<html>" + random.Random(0).randbytes(5000), "not text in UTF-8"),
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


@pytest.mark.parametrize("title", ["lease.pdf", "page.html", None])
def test_a_text_source_is_text_whatever_its_title(title):
    text = "<html> Mail <ann@x.org>"
    part = {"type": "document", "title": title, "source": {"type": "text", "data": text}}
    (file,) = excerpts(read_conversation([{"role": "user", "content": [part]}], None))
    assert (file.name, file.document.text) == (title or "document", text)
