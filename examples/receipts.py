"""A folder of receipts to a spreadsheet and a review page: python examples/receipts.py [FOLDER]

Without a folder, it draws three receipts of its own. It needs the `documents` extra.
"""

import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

SCHEMA = Path(__file__).with_name("receipt.schema.json")
SAMPLES = {
    "bakery.jpg": "CORNER BAKERY\n14 March 2026  08:12\n\nRye bread|4.20\n2 x Croissant|5.60\n"
    "Coffee|3.10\n\nTOTAL|12.90\nCash|20.00\nChange|7.10",
    "hardware.png": "Bolt & Bracket Ltd\nTill 2  Receipt 88412\n\nWood screws|6.49\nHinges|11.00\n"
    "Subtotal|17.49\nVoucher|-5.00\nTo pay|12.49\n\n2026-02-27",
    "taxi.pdf": "Harbour Cabs\n\nFare|23.50\nNight supplement|4.00\nAmount due|27.50\n\nThank you",
}


def draw_samples(folder):
    folder.mkdir(exist_ok=True)
    for name, text in SAMPLES.items():
        image = Image.new("RGB", (640, 560), "ivory")
        draw, font = ImageDraw.Draw(image), ImageFont.load_default(28)
        for row, line in enumerate(text.splitlines()):
            label, _, amount = line.partition("|")
            draw.text((50, 40 + 46 * row), label, "black", font)
            draw.text((590, 40 + 46 * row), amount, "black", font, "ra")
        image.rotate(1.5, Image.Resampling.BICUBIC, fillcolor="grey").save(folder / name)
    return folder


def draftcast(*arguments):
    return subprocess.run([sys.executable, "-m", "draftcast", *arguments]).returncode


def main(folder, run=draftcast):
    prompt = "Extract the shop, date and total from this receipt."
    flags = "-o", "receipts.xlsx", "--prompt", prompt, "--schema", str(SCHEMA)
    if (code := run("batch", str(folder), *flags)) in (2, 3):
        return code  # The job has stopped, and any workbook is an earlier one's.
    # A receipt that has failed is on the page too, with the cause.
    return run("review", "receipts.xlsx", "-o", "receipts.html")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1] if sys.argv[1:] else draw_samples(Path("sample-receipts"))))
