"""Each job's rows: a prompt with a document, its schema and the right value."""

import json
import random
from pathlib import Path

from fpdf import FPDF

from draftcast import Document

CONTEXT = 4096
ORDER = {
    "type": "object",
    "properties": {
        "items": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {
                    "code": {"type": "string"},
                    "name": {"type": "string"},
                    "quantity": {"type": "integer"},
                },
                "required": ["code", "name", "quantity"],
            },
        }
    },
    "required": ["items"],
}
_MATERIALS = ("brass", "steel", "oak", "nylon", "copper", "rubber", "glass", "walnut", "zinc")
_THINGS = ("hinge", "bracket", "washer", "handle", "pulley", "gasket", "spindle", "latch", "caster")
_NOTES = (
    "Goods stay our property until they are paid for.",
    "Please report any damage within 14 days.",
    "Pallets are counted at gate 3.",
)


def rows(data, name):
    return [json.loads(line) for line in Path(data, "jobs", f"{name}.jsonl").open(encoding="utf-8")]


def contracts(data, row):
    given = rows(data, "cuad")[row]
    document = Document(given["text"].encode(), "contract.txt")
    return [given["prompt"].partition("\n\n")[0], document], given["schema"], given["expected"]


def receipts(data, row):
    given = rows(data, "sroie")[row]
    document = Document(Path(data, "jobs", given["image"]), given["image"])
    return [given["prompt"].partition("\n\n")[0], document], given["schema"], given["expected"]


def order(data, row):
    """Row 0 has 200 items on 20 pages. Other rows, which are for tuning, have 40 on 4."""
    chance, pdf, items = random.Random(row), FPDF(), []
    codes = iter(chance.sample(range(1000, 10000), 200))
    pdf.set_font("helvetica", size=11)
    for page in range(4 if row else 20):
        pdf.add_page()
        pdf.cell(text=f"Delivery note 7731, page {page + 1}", new_y="NEXT", new_x="LMARGIN", h=10)
        with pdf.table() as table:
            table.row(["Code", "Article", "Quantity"])
            for _ in range(10):
                name = f"{chance.choice(_MATERIALS)} {chance.choice(_THINGS)}"
                item = f"{chance.choice('ABCDEF')}{next(codes)}", name, chance.randint(1, 99)
                items.append(dict(zip(("code", "name", "quantity"), item, strict=True)))
                table.row(list(map(str, item)))
        pdf.cell(text=chance.choice(_NOTES), h=10)
    document = Document(bytes(pdf.output()), "order.pdf")
    return ["List every item that is delivered.", document], ORDER, {"items": items}


# With the rows that are reported.
JOBS = {"contracts": (contracts, 12), "receipts": (receipts, 30), "order": (order, 1)}
