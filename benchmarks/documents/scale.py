"""CPU time and memory to open, index and search a PDF of some hundred pages. It needs no model."""

import argparse
import random
import resource
import tempfile
from pathlib import Path

import pypdfium2
from fpdf import FPDF

from benchmarks.documents.clock import cpu_seconds
from draftcast import Document
from draftcast.documents.excerpt import Excerpt
from draftcast.documents.passages import Passages
from draftcast.similarity import DEFAULT_EMBEDDER, load_embedder


def write_pdf(path, pages):
    words, chance, made = Path("LICENSE").read_text().split(), random.Random(0), FPDF()
    made.set_font("helvetica", size=11)
    for _ in range(20):
        made.add_page()
        made.multi_cell(0, text=" ".join(chance.choices(words, k=450)))
    twenty, whole = pypdfium2.PdfDocument(bytes(made.output())), pypdfium2.PdfDocument.new()
    for _ in range(pages // 20):
        whole.import_pages(twenty)
    whole.save(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=int, help="a multiple of 20")
    pages, embedder = parser.parse_args().pages, load_embedder(DEFAULT_EMBEDDER)
    with tempfile.TemporaryDirectory() as folder:
        write_pdf(path := Path(folder, "long.pdf"), pages)
        started = cpu_seconds()
        (document := Document(path)).contents()
        opened = cpu_seconds()
        passages = Passages([Excerpt("", document=document, name="long.pdf")])
        passages.embed(embedder, lambda *_: None)
        passages.ranked("patent licence")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"Opening: {opened - started:.1f} s. Indexing: {cpu_seconds() - opened:.1f} s. {peak} MB")


if __name__ == "__main__":
    main()
