"""An embedded engine whose forward passes are timed, and what the CPU could do at best."""

import random
import time
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from draftcast import Generator
from draftcast.engines.embedded.engine import EmbeddedEngine
from draftcast.engines.embedded.llamacpp.runtime import LlamaCppRuntime
from draftcast.engines.embedded.models.resolve import resolve
from draftcast.engines.embedded.runtime import Feed

# Smaller than the default model, so that the whole benchmark fits in 40 minutes on two cores.
MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


class Timed(LlamaCppRuntime):
    """`width` pads the vocabulary with pairs of its tokens, which the model never chooses."""

    def __init__(self, model, width=0):
        super().__init__(resolve(model))
        self.seconds = 0.0
        pieces, chance = self.vocabulary.pieces, random.Random(0)
        words = [piece for piece in pieces if piece.strip().isalpha()]
        more = [chance.choice(words) + chance.choice(words) for _ in range(width - len(pieces))]
        self._narrow = self.vocabulary
        self.wide = self.vocabulary = replace(self.vocabulary, pieces=[*pieces, *more])
        self._unlikely = np.random.default_rng(0).normal(-30, 2, len(more)).astype(np.float32)

    def forward(self, feeds):
        start = time.perf_counter()
        self.vocabulary = self._narrow
        rows = super().forward(feeds)
        self.vocabulary = self.wide
        rows = (
            [np.concatenate([row, self._unlikely]) for row in rows] if len(self._unlikely) else rows
        )
        self.seconds += time.perf_counter() - start
        return rows


@contextmanager
def fresh(model, width=0):
    """A generator with an empty cache, and its runtime."""
    runtime = Timed(model, width)
    runtime.vocabulary.mask_tokenizer  # noqa: B018 (built once for a model, so not timed)
    with closing(EmbeddedEngine(runtime)) as engine, Generator(engine) as generator:
        yield generator, runtime


def best_rates(model):
    """Tokens a second with next to nothing in the cache: in a full pass, and one at a time."""
    with closing(LlamaCppRuntime(resolve(model))) as runtime:

        def rate(size):
            runtime.trim(0, 0)
            start = time.perf_counter()
            runtime.forward([Feed(0, 0, [100] * size, 1)])
            return size / (time.perf_counter() - start)

        return {
            "prefill": max(rate(64) for _ in range(4)),
            "decode": max(rate(1) for _ in range(20)),
        }
