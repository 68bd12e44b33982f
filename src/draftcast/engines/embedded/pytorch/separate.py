"""One cache of the model's own kind for each sequence: right for any model, but not batched."""

import copy
from collections.abc import Sequence
from typing import Any

from draftcast.engines.embedded.pytorch.model import Model
from draftcast.engines.embedded.runtime import Feed, Logits


class SeparateCaches:
    can_trim = False  # A recurrent state cannot go back.

    def __init__(self, model: Model, *, reads_on: bool) -> None:
        """Without `reads_on`, only a sequence's first tokens are fed together."""
        self._model, self._reads_on = model, reads_on
        self._caches: dict[int, Any] = {}

    def forward(self, feeds: Sequence[Feed]) -> list[Logits]:
        rows = []
        for feed in feeds:
            is_whole = self._reads_on or not feed.position
            chunks = [feed.tokens] if is_whole else [[token] for token in feed.tokens]
            for chunk in chunks:
                logits, self._caches[feed.sequence] = self._model.run(
                    chunk, self._caches.get(feed.sequence), [len(chunk) - 1]
                )
            rows += list(logits[: feed.rows])
        return rows

    def fork(self, source: int, target: int, length: int) -> None:
        self._caches[target] = copy.deepcopy(self._caches[source])

    def trim(self, sequence: int, length: int) -> None:
        self._caches.pop(sequence, None)
