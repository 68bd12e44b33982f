"""The runtime protocol over a transformers model."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from draftcast.engines.embedded.passes import CPU, GPU
from draftcast.engines.embedded.pytorch.model import Model
from draftcast.engines.embedded.pytorch.pooled import PooledCache
from draftcast.engines.embedded.pytorch.separate import SeparateCaches
from draftcast.engines.embedded.pytorch.tokens import read_vocabulary
from draftcast.engines.embedded.runtime import (
    DEFAULT_CONTEXT,
    SEQUENCES,
    Feed,
    Logits,
    choose_context,
)
from draftcast.engines.protocol import Profile

_PROBE = [11, 12, 13, 14, 15, 16]


class TransformersRuntime:
    def __init__(self, module: Any, tokenizer: Any, *, context: int | None = None) -> None:
        model = Model(module)
        (expected,), _ = model.run(_PROBE, None, [len(_PROBE) - 1])
        self.vocabulary = read_vocabulary(module, tokenizer, len(expected))
        name = module.name_or_path or type(module).__name__
        self.profile = Profile(name, "transformers", _identify(module), module.num_parameters())
        trained = getattr(model.config, "max_position_embeddings", None)
        self.context = choose_context(context, trained or context or DEFAULT_CONTEXT)
        self.sequences = SEQUENCES
        self.batching = CPU if model.device.type == "cpu" else GPU
        self._cache: PooledCache | SeparateCaches
        if PooledCache.suits(model) and _reads_rightly(PooledCache(model, 64), model, expected):
            self._cache = PooledCache(model, self.context)
        else:
            # Given a cache, some recurrent layers take all their input for a single token.
            reads_on = _reads_rightly(SeparateCaches(model, reads_on=True), model, expected)
            self._cache = SeparateCaches(model, reads_on=reads_on)
            self.batching = replace(self.batching, tokens=self.context)
        self.can_trim = self._cache.can_trim

    def forward(self, feeds: Sequence[Feed]) -> list[Logits]:
        return self._cache.forward(feeds)

    def fork(self, source: int, target: int, length: int) -> None:
        self._cache.fork(source, target, length)

    def trim(self, sequence: int, length: int) -> None:
        self._cache.trim(sequence, length)

    def close(self) -> None:
        del self._cache


def _reads_rightly(
    cache: PooledCache | SeparateCaches, model: Model, expected: torch.Tensor
) -> bool:
    """A configuration does not tell all, so read the probe again with another sequence between.

    Its second part is so short that a lost state shows in its last token.
    """
    try:
        cache.forward([Feed(0, 0, _PROBE[:4], 0), Feed(1, 0, _PROBE * 3, 1)])
        _, found = cache.forward([Feed(1, 18, _PROBE[:1], 1), Feed(0, 4, _PROBE[4:], 1)])
    except Exception:  # Each architecture fails in its own way on a cache that it cannot use.
        return False
    rounding = 1e-3 if model.dtype == torch.float32 else 0.05
    return bool((found - expected).std() <= rounding * expected.std())


def _identify(module: Any) -> str:
    digest = hashlib.sha256()
    for name, weights in module.named_parameters():
        sample = [] if weights.is_meta else weights.detach().flatten()[:16].float().tolist()
        digest.update(f"{name}{sample}".encode())
    return digest.hexdigest()
