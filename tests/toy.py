"""A table-driven model behind the real scheduler and masked step."""

import itertools
import re
import zlib
from collections import namedtuple
from contextlib import contextmanager

import numpy as np

from draftcast import Generator
from draftcast.engines.embedded.decoding.speculation import MOST_GUESSED
from draftcast.engines.embedded.engine import EmbeddedEngine
from draftcast.engines.embedded.passes import TILE, Batching
from draftcast.engines.embedded.vocabulary import Vocabulary
from draftcast.engines.protocol import Profile

END = "<|end|>"
MARKERS = [END, "<|stop|>", "<s>", "<|system|>", "<|user|>", "<|assistant|>", "<think>", "</think>"]
TEMPLATE = (
    "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)


def vocabulary(words=(), *, template=TEMPLATE, padding=0, adds_bos=False, markers=()):
    """Every byte, then `words`, the markers and some padding."""
    markers = [marker.encode() for marker in (*MARKERS, *markers)]
    plain = [bytes([byte]) for byte in range(256)] + [word.encode() for word in words]
    pieces = plain + markers + [b""] * padding
    ids = {piece: token for token, piece in enumerate(pieces) if piece}
    splitter = re.compile(b"|".join(map(re.escape, sorted(ids, key=len, reverse=True))))
    return Vocabulary(
        pieces=pieces,
        special=frozenset(range(len(plain), len(plain) + len(markers))),
        end=(ids[b"<|end|>"], ids[b"<|stop|>"]),
        encode=lambda text: [ids[piece] for piece in splitter.findall(text.encode())],
        template=template,
        bos=ids[b"<s>"],
        adds_bos=adds_bos,
        control=frozenset(marker for marker in markers if marker.startswith(b"<|")),
    )


# `end` and `reply` are offsets in the sequence's text: after this token, and of the last reply.
Cell = namedtuple("Cell", "id token end reply")


PURPOSE = "Request: "
_QUESTION = re.compile(
    rb"(?:^Request: |^Field: |^Text: |Do not answer yet|Did you just say|Which \w+ (?:does|is)"
    rb"|What does .+ (?:mean|for)|Reply with only this JSON)"
    rb".*",
    re.DOTALL,
)


def _question(prompt):
    found = _QUESTION.search(prompt.rpartition(b"<|user|>")[2])
    return found and found[0].decode()


class ToyRuntime:
    """`model(prompt, reply, vocabulary)` gives logits; both texts are bytes.

    Our questions about an output go to `answers` instead: {a part of the question: the reply}.
    It keeps its own account of the cache, and fails where llama.cpp would.
    """

    def __init__(
        self,
        model,
        words=(),
        *,
        context=4096,
        sequences=8,
        can_trim=True,
        token_cost=0.4,
        tile_saving=0.0,
        mixes=True,
        answers=None,
        **settings,
    ):
        self.model = model
        self.vocabulary = vocabulary(words, **settings)
        self.context, self.sequences, self.can_trim = context, sequences, can_trim
        self.batching = Batching(64, token_cost, tile_saving, 0.0 if mixes else 0.01)
        self.profile = Profile("toy", "toy", "toy", 1000)
        self.passes = []
        self.prompts = []
        self.questions = []
        self._answers = answers or {}
        self._cache = [[] for _ in range(sequences)]
        self._texts = [bytearray() for _ in range(sequences)]
        self._cells = itertools.count()
        self._assistant = self.vocabulary.pieces.index(b"<|assistant|>")

    @property
    def tokens_read(self):
        return sum(len(feed.tokens) for feeds in self.passes for feed in feeds)

    @property
    def sequences_held(self):
        return [[cell.token for cell in cells] for cells in self._cache]

    def forward(self, feeds):
        sizes = [len(feed.tokens) for feed in feeds]
        assert 0 < sum(sizes) <= self.batching.tokens
        may_mix = self.batching.mixes or len(feeds) == 1 or self._are_alike(feeds)
        assert may_mix or max(sizes) <= TILE + MOST_GUESSED + 1
        self.passes.append(feeds)
        for feed in feeds:
            cells, text = self._cache[feed.sequence], self._texts[feed.sequence]
            assert feed.position == len(cells)
            for token in feed.tokens:
                text += self.vocabulary.pieces[token]
                reply = len(text) if token == self._assistant else cells[-1].reply if cells else 0
                cells.append(Cell(next(self._cells), token, len(text), reply))
        if sum(map(len, self._cache)) > self.context:
            assert len(set().union(*self._cache)) <= self.context
        return [
            self._logits(feed.sequence, feed.position + len(feed.tokens) - back)
            for feed in feeds
            for back in reversed(range(feed.rows))
        ]

    def _are_alike(self, feeds):
        """Whether the pass is full, and its sequences share a good part of their cells."""
        held = [set(self._cache[feed.sequence]) for feed in feeds]
        is_full = sum(len(feed.tokens) for feed in feeds) == self.batching.tokens
        return is_full and len(set.union(*held)) <= 2.5 * min(map(len, held))

    def _logits(self, sequence, length):
        cells = self._cache[sequence][:length]
        text = bytes(self._texts[sequence][: cells[-1].end])
        prompt, reply = text[: cells[-1].reply], text[cells[-1].reply :]
        model, is_first = self.model, cells[-1].token == self._assistant
        if (question := _question(prompt)) is not None:
            replies = [answer for part, answer in self._answers.items() if part in question]
            model = says(*replies, "?")
            self.questions += [question] * is_first
        elif is_first:
            self.prompts.append([cell.token for cell in cells])
        return np.asarray(model(prompt, reply, self.vocabulary), np.float32)

    def text(self, tokens):
        return b"".join(self.vocabulary.pieces[token] for token in tokens)

    def fork(self, source, target, length):
        assert not self._cache[target]
        assert self.can_trim or length == len(self._cache[source])
        self._cache[target] = self._cache[source][:length]
        self._texts[target] = self._texts[source][: self._cache[target][-1].end]

    def trim(self, sequence, length):
        assert self.can_trim or length == 0
        del self._cache[sequence][length:]
        del self._texts[sequence][self._cache[sequence][-1].end if length else 0 :]

    def close(self):
        pass


def weights(vocabulary, table, rest=0.0):
    """Logits from {piece: probability}."""
    probabilities = np.full(len(vocabulary.pieces), rest)
    for piece, probability in table.items():
        probabilities[
            vocabulary.pieces.index(piece.encode() if isinstance(piece, str) else piece)
        ] = probability
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


# Where the script is forbidden or lost, this model does what real ones were seen to do: it adds
# digits and blanks sooner than it closes anything.
_FALLBACK = {"0": 4e-3, " ": 3e-3, "x": 2e-3, '"': 1e-3, "}": 9e-4, "]": 8e-4, END: 7e-4}


def says(*scripts):
    """A model that wants to write the first script which begins with its reply so far."""

    def model(prompt, reply, vocabulary):
        table = dict(_FALLBACK)
        for script in scripts:
            if script.encode().startswith(reply):
                rest = script.encode()[len(reply) :]
                wish = max(
                    (p for p in vocabulary.pieces if p and rest.startswith(p)), key=len, default=END
                )
                table[wish] = 0.98
                break
        return weights(vocabulary, table, rest=1e-6)

    return model


def turns(*models):
    """One model for each assistant turn; the last serves all later ones. A string is a script."""
    models = [says(model) if isinstance(model, str) else model for model in models]

    def model(prompt, reply, vocabulary):
        turn = prompt.count(b"<|assistant|>") - 1
        return models[min(turn, len(models) - 1)](prompt, reply, vocabulary)

    return model


def noise(seed=0, scale=2.0):
    """Random logits that depend on the whole context, so that any cache mix-up shows."""

    def model(prompt, reply, vocabulary):
        random = np.random.default_rng([seed, zlib.crc32(prompt + reply)])
        return random.normal(0, scale, len(vocabulary.pieces))

    return model


@contextmanager
def running(model, words=(), **settings):
    """A generator on a toy model, with `runtime` and `engine` attached for inspection."""
    runtime = ToyRuntime(model, words, **settings)
    engine = EmbeddedEngine(runtime)
    try:
        with Generator(engine) as generator:
            generator.runtime, generator.engine = runtime, engine
            yield generator
    finally:
        engine.close()


def generate(model, output_type, words=(), *, prompt="?", answers=None, **options):
    with running(model, words, answers=answers) as generator:
        return generator.generate(prompt, output_type, **{"method": "constrained"} | options)
