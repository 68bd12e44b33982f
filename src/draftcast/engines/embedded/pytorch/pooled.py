"""Many sequences in one pool of attention keys and values, told apart by the attention mask.

All feeds go through the model as one row, with no padding, and a fork copies nothing.
"""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import DynamicCache

from draftcast.engines.embedded.pytorch.model import Model
from draftcast.engines.embedded.runtime import SEQUENCES, Feed, Logits, logit_rows

_GROWTH = 512
_LAYER_TYPES = {"full_attention", "sliding_attention"}


class _Pool(DynamicCache):
    """Writes new keys and values to the cells named in `targets`, and shows the first `size`."""

    def __init__(self) -> None:
        super().__init__()
        self.targets = torch.empty(0)
        self.size = 0
        self._stores: dict[tuple[int, int], torch.Tensor] = {}

    def update(
        self,
        key_states: torch.Tensor,
        value_states: torch.Tensor,
        layer_idx: int,
        *_: Any,
        **__: Any,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        return self._write((layer_idx, 0), key_states), self._write((layer_idx, 1), value_states)

    def _write(self, name: tuple[int, int], states: torch.Tensor) -> torch.Tensor:
        store = self._stores.get(name, states[:, :, :0])
        if store.shape[2] < self.size:
            store = torch.nn.functional.pad(store, (0, 0, 0, self.size + _GROWTH - store.shape[2]))
            self._stores[name] = store
        return store.index_copy_(2, self.targets.to(store.device), states)[:, :, : self.size]


class PooledCache:
    can_trim = True

    def __init__(self, model: Model, context: int) -> None:
        self._model = model
        self._pool = _Pool()
        self._owned = torch.zeros(SEQUENCES, context, dtype=torch.bool)
        self._positions = torch.zeros(context, dtype=torch.long)

    @staticmethod
    def suits(model: Model) -> bool:
        """Whether positions and the mask are all that the model's attention goes by."""
        config = model.config
        kinds = set(getattr(config, "layer_types", None) or [])
        kinds |= set(getattr(config, "attention_layers", None) or [])
        # With these, the rotation of every token depends on the longest sequence in the pass.
        rope = str(getattr(config, "rope_parameters", ""))
        return kinds <= _LAYER_TYPES and "dynamic" not in rope and "longrope" not in rope

    def forward(self, feeds: Sequence[Feed]) -> list[Logits]:
        tokens = [token for feed in feeds for token in feed.tokens]
        sequences = torch.tensor([feed.sequence for feed in feeds for _ in feed.tokens])
        positions = torch.tensor([f.position + n for f in feeds for n in range(len(f.tokens))])
        cells = (~self._owned.any(0)).nonzero()[: len(tokens), 0]
        self._owned[sequences, cells] = True
        self._positions[cells] = positions
        visible = self._owned[sequences]
        size = self._pool.size = int(visible.any(0).nonzero()[-1]) + 1
        self._pool.targets = cells
        distances = positions[:, None] - self._positions[:size]
        logits, _ = self._model.run(
            tokens,
            self._pool,
            logit_rows(feeds),
            position_ids=positions[None].to(self._model.device),
            attention_mask=self._masks(visible[:, :size] & (distances >= 0), distances),
        )
        return list(logits)

    def _masks(self, visible: torch.Tensor, distances: torch.Tensor) -> Any:
        model = self._model

        def additive(mask: torch.Tensor) -> torch.Tensor:
            zeros = torch.zeros(mask.shape, dtype=model.dtype, device=model.device)
            return zeros.masked_fill(~mask.to(model.device), torch.finfo(model.dtype).min)[
                None, None
            ]

        window = getattr(model.config, "sliding_window", None)
        kinds = set(getattr(model.config, "layer_types", None) or [])
        if not window or kinds == {"full_attention"}:
            return additive(visible)
        near = additive(visible & (distances < window))
        return {"full_attention": additive(visible), "sliding_attention": near} if kinds else near

    def fork(self, source: int, target: int, length: int) -> None:
        self._owned[target] = self._owned[source] & (self._positions < length)

    def trim(self, sequence: int, length: int) -> None:
        self._owned[sequence] &= self._positions < length
