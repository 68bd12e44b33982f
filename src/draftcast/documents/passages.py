"""Cuts documents into passages, and ranks those for a query."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import bm25s
import numpy
from semantic_text_splitter import TextSplitter
from Stemmer import Stemmer

from draftcast.documents.document import Document
from draftcast.documents.excerpt import Excerpt
from draftcast.documents.headings import Headings
from draftcast.documents.layout import Extent
from draftcast.similarity import Embedder

_SIZE = (200, 450)  # Characters: a sentence or two, or a few rows of a table.
_BLOCK = 20_000  # Characters. The splitter takes quadratic time, so it gets no more at once.
# Scripts without blanks are matched by single characters.
_WORD = (
    r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{2,}"
)
_AFTER = 250
_FEW_LINES, _WORDS = re.compile(r"(\s*+.+(?=\n)){1,3}"), re.compile(r"(?s).+\S(?=\s)")
_EMBEDDED_AT_ONCE = 64
_FUSION = 10  # Added to each rank; the larger, the less a first place counts.

logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets its own to DEBUG.
_vectors: WeakKeyDictionary[Document, dict[Embedder, Any]] = WeakKeyDictionary()


class Passage(NamedTuple):
    file: str
    start: int
    end: int


class Passages:
    """Words find names and terms, and the embedding finds what is said in other words."""

    def __init__(self, files: Sequence[Excerpt]) -> None:
        self._documents = {file.name: file.document for file in files}
        self._embedder: Embedder | None = None
        self.by_file = {
            name: [Passage(name, *extent) for extent in _cut(document.text)]
            for name, document in self._documents.items()
        }
        self._headings = {file.name: Headings(file.document.text) for file in files}
        self.all = [passage for own in self.by_file.values() for passage in own]

    def text(self, passage: Passage) -> str:
        return self._documents[passage.file].text[passage.start : passage.end]

    def heading(self, passage: Passage) -> list[Passage]:
        """That of the table which it starts in, if any."""
        found = self._headings[passage.file].above(passage.start)
        return [Passage(passage.file, *found)] if found else []

    def after(self, passage: Passage) -> Passage:
        """The next few whole lines, or else words."""
        text = self._documents[passage.file].text[passage.end : passage.end + _AFTER]
        found = _FEW_LINES.match(text) or _WORDS.match(text)
        size = found.end() if found and len(text) == _AFTER else len(text)
        return Passage(passage.file, passage.end, passage.end + size)

    def embed(self, embedder: Embedder, on_progress: Callable[[int, int], None]) -> None:
        """A document that is asked several things is embedded once."""
        done = 0
        for name, own in self.by_file.items():
            known = _vectors.setdefault(self._documents[name], {})
            if embedder not in known:
                parts = []
                for at in range(0, len(own), _EMBEDDED_AT_ONCE):
                    on_progress(done + at, len(self.all))
                    parts.append(
                        embedder.embed([*map(self.text, own[at : at + _EMBEDDED_AT_ONCE])])
                    )
                known[embedder] = numpy.concatenate(parts)
            done += len(own)
        self._embedder = embedder

    def ranked(self, name: str, description: str = "") -> list[Passage]:
        """By reciprocal rank fusion. Of equals, the earlier comes first.

        A name counts by itself too, since a description's many words would drown it.
        """
        query = f"{name} {description}"
        merit, scores = numpy.zeros(len(self.all)), [self._word_scores(q) for q in (name, query)]
        if embedder := self._embedder:
            wanted = embedder.embed([query])[0]
            cosines = [_vectors[each][embedder] @ wanted for each in self._documents.values()]
            scores.append(numpy.concatenate(cosines))
        for own in scores:
            ranks = (-own).argsort(kind="stable").argsort()
            merit += (own > 0) / (_FUSION + ranks)
        return [self.all[at] for at in (-merit).argsort(kind="stable")]

    def naming(self, name: str) -> list[Passage]:
        """Those that hold every word of it."""
        holds = [self._word_scores(word) > 0 for word in name.split() if _words([word])[0]]
        return [self.all[at] for at in numpy.flatnonzero(numpy.all(holds, 0))] if holds else []

    def _word_scores(self, query: str) -> Any:
        words = list(dict.fromkeys(_words([query])[0]))
        return self._index.get_scores(words) if words else numpy.zeros(len(self.all))

    @cached_property
    def _index(self) -> Any:
        index = bm25s.BM25()
        words = _words(list(map(self.text, self.all)))
        index.index([own or ["-"] for own in words], show_progress=False)
        return index


def _cut(text: str) -> Iterator[Extent]:
    """A passage that a block's end may have shaped is cut anew, as the next block's first."""
    splitter, end = TextSplitter(_SIZE), 0
    while end < len(text):
        at, end = end, end + _BLOCK
        for start, own in splitter.chunk_indices(text[at:end]):
            if end < len(text) and start > _BLOCK - 2 * max(_SIZE):
                end = at + start
                break
            yield at + start, at + start + len(own)


def _words(texts: list[str]) -> list[list[str]]:
    found: list[list[str]] = bm25s.tokenize(
        texts,
        token_pattern=_WORD,
        stemmer=Stemmer("english"),
        return_ids=False,
        show_progress=False,
        allow_empty=False,
    )
    return [[word for word in words if word] for words in found]
