"""How many of a model's layers the GPU has room for.

llama.cpp fits its own programs with C++ that its library lacks. But even in a dry run, it logs the
free memory of each device that it will use, and the size of each cache.
"""

import logging
import re
from pathlib import Path

import llama_cpp

from draftcast.engines.embedded.llamacpp.loading import create_context, load_model
from draftcast.engines.embedded.passes import GPU
from draftcast.engines.embedded.runtime import choose_context

_MIB = 1 << 20
_MARGIN = 1024 * _MIB  # On each device, as llama.cpp leaves. A pass's buffers come out of it.
_DEVICE = re.compile(r"using device .* - (\d+) MiB free")
_CACHE = re.compile(r"^llama_\w+: size = +([\d.]+) MiB")
_logger = logging.getLogger("draftcast")


def count_layers(model: llama_cpp.llama_model_p) -> int:
    """The output counts as one, and so does each head for speculative decoding."""
    heads = llama_cpp.llama_model_n_layer_nextn(model)
    return int(llama_cpp.llama_model_n_layer(model) + heads + 1)


def fit_layers(path: Path, context: int | None) -> int:
    """Layers are taken to be of one size, and each to bring its share of the cache."""
    log: list[str] = []
    model = load_model(path, 0, dry_run=log.append)
    try:
        size = choose_context(context, llama_cpp.llama_model_n_ctx_train(model))
        llama_cpp.llama_free(create_context(model, size, GPU.tokens, 1, log.append))
        layers, weights = count_layers(model), llama_cpp.llama_model_size(model)
    finally:
        llama_cpp.llama_model_free(model)
    needed = weights + sum(_sizes(_CACHE, log))
    room = sum(max(0, free - _MARGIN) for free in _sizes(_DEVICE, log))
    fitting = min(layers, int(layers * room / needed))
    if fitting < layers:
        _logger.warning(
            "The GPU has room for %d of the model's %d layers; the others run on the CPU. "
            "`gpu_layers` (--gpu-layers) sets the number.",
            fitting,
            layers,
        )
    return fitting


def _sizes(pattern: re.Pattern[str], log: list[str]) -> list[float]:
    return [float(size[1]) * _MIB for size in map(pattern.search, log) if size]
