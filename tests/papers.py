"""Small documents of every kind."""

import io
import zipfile

from fpdf import FPDF
from PIL import Image, ImageDraw, ImageFont

RECEIPT = [("Corner Bakery",), ("Date", "12/03/2026"), ("Rye bread", "4.20"), ("Total", "17.80")]
RECEIPT_TEXT = "\n".join(map(" ".join, RECEIPT))


def pdf(*pages, password=None, **settings):
    """A page is its text, or a picture."""
    made = FPDF(**settings)
    made.set_font("helvetica", size=12)
    if password is not None:
        made.set_encryption("owner", password)
    for page in pages:
        made.add_page()
        if isinstance(page, str):
            made.multi_cell(0, text=page)
        else:
            made.image(page, w=180)
            made.cell(text="Scanned with a phone")
    return bytes(made.output())


def photo(lines=RECEIPT):
    """The second part of a line stands far to the right."""
    image = Image.new("RGB", (740, 740), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(32)
    for row, line in enumerate(lines):
        for column, text in enumerate(line):
            draw.text((40 + 440 * column, 40 + 70 * row), text, "black", font)
    return image


def saved(image, kind="PNG", **settings):
    image.save(buffer := io.BytesIO(), kind, **settings)
    return buffer.getvalue()


def archive(parts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as made:
        for name, text in parts.items():
            made.writestr(name, text)
    return buffer.getvalue()


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body, header=""):
    schemas = "http://schemas.openxmlformats.org"
    space = f'xmlns:w="{schemas}/wordprocessingml/2006/main"'
    space += f' xmlns:r="{schemas}/officeDocument/2006/relationships"'
    space += f' xmlns:mc="{schemas}/markup-compatibility/2006"'

    def links(kind, target):
        return (
            f'<Relationships xmlns="{schemas}/package/2006/relationships"><Relationship Id="r1" '
            f'Type="{schemas}/officeDocument/2006/relationships/{kind}" Target="{target}"/>'
            "</Relationships>"
        )

    return archive(
        {
            "_rels/.rels": links("officeDocument", "word/document.xml"),
            "word/_rels/document.xml.rels": links("header", "header1.xml"),
            "word/document.xml": f"<w:document {space}><w:body>{body}</w:body></w:document>",
            "word/header1.xml": f"<w:hdr {space}>{header}</w:hdr>",
        }
    )


def form(**entries):
    """A PDF form. Its labels are the page's text, and its entries are not."""
    labels = [(50, 700 - 40 * n, label) for n, label in enumerate(entries)]
    widgets = [
        f"/FT /Tx /T ({label}) /V ({entries[label]}) /F 4 /DA (/F 12 Tf 0 g) "
        f"/Rect [150 {y - 6} 400 {y + 14}]"
        for _, y, label in labels
    ]
    return with_widgets(labels, widgets)


def with_widgets(texts, widgets):
    """A PDF page. Each text comes after its x and y."""
    labels = " ".join(f"BT /F 12 Tf {x} {y} Td ({text}) Tj ET" for x, y, text in texts)
    fields = " ".join(f"{6 + n} 0 R" for n in range(len(widgets)))
    fonts = "<< /Font << /F 5 0 R >> >>"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R /AcroForm << /Fields [{fields}] /DR {fonts} >> >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents 4 0 R /Resources {fonts} "
        f"/Annots [{fields}] >>",
        f"<< /Length {len(labels)} >>\nstream\n{labels}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        *(f"<< /Type /Annot /Subtype /Widget {widget} >>" for widget in widgets),
    ]
    body = "".join(f"{n} 0 obj\n{text}\nendobj\n" for n, text in enumerate(objects, 1))
    return f"%PDF-1.7\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF".encode()
