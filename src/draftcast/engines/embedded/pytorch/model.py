"""Loads a transformers model, and calls it."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from draftcast.errors import InputError, ModelError

_CACHE_NAMES = ("cache", "past_key_values", "cache_params")


def load(name: str, device: str | None) -> tuple[Any, Any]:
    """The model and its tokenizer. Code in a model's repository is never run."""
    try:
        place = torch.device(device or torch.accelerator.current_accelerator(True) or "cpu")
        torch.empty(1, device=place)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {device!r} cannot be used: {error}") from error
    source = str(Path(name).expanduser()) if name.startswith("~") else name
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        # Most CPUs are far slower in 16 bits than in 32.
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(
            source, dtype=torch.float32 if place.type == "cpu" else "auto", trust_remote_code=False
        )
    except (OSError, ValueError) as error:
        raise ModelError(
            f"transformers cannot load {name}: {str(error).splitlines()[0]}"
        ) from error
    return model.to(place), tokenizer


class Model:
    def __init__(self, module: Any) -> None:
        self._module = module.eval()
        self.config = module.config.get_text_config()
        self.device, self.dtype = module.device, module.dtype
        base = module.get_base_model() if hasattr(module, "get_base_model") else module  # PEFT
        parameters = inspect.signature(base.forward).parameters
        self._cache_name = next((name for name in _CACHE_NAMES if name in parameters), "")
        self._picks_rows = "logits_to_keep" in parameters
        if not self._cache_name:
            raise ModelError(f"{type(module).__name__} is not a causal model with a cache.")

    @torch.inference_mode()
    def run(
        self, tokens: Sequence[int], cache: Any, rows: list[int], **inputs: Any
    ) -> tuple[torch.Tensor, Any]:
        """The logits after the tokens at `rows`, and the cache."""
        picked = torch.tensor(rows, dtype=torch.long, device=self.device)
        inputs |= {self._cache_name: cache} | (
            {"logits_to_keep": picked} if self._picks_rows else {}
        )
        ids = torch.tensor([list(tokens)], device=self.device)
        output = self._module(input_ids=ids, use_cache=True, **inputs)
        logits = output.logits[0] if self._picks_rows else output.logits[0, picked]
        return logits.float(), getattr(output, self._cache_name)
