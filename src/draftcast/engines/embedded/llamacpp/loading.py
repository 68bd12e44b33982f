"""Makes llama.cpp's model and context. The caller frees them."""

import os
from collections.abc import Callable
from pathlib import Path

import llama_cpp

from draftcast.engines.embedded.llamacpp.log import listening
from draftcast.engines.embedded.runtime import SEQUENCES
from draftcast.errors import EngineError, ModelError

Listener = Callable[[str], None]


def load_model(
    path: Path, gpu_layers: int, dry_run: Listener | None = None
) -> llama_cpp.llama_model_p:
    """A dry run reads no weights, and neither it nor its contexts allocate their buffers."""
    params = llama_cpp.llama_model_default_params()
    params.n_gpu_layers, params.no_alloc = gpu_layers, bool(dry_run)
    if not gpu_layers:
        # The CPU back end repacks the weights; a mapped file would stay resident beside them.
        params.load_mode = llama_cpp.LLAMA_LOAD_MODE_NONE
    with listening(dry_run) as errors:
        model: llama_cpp.llama_model_p | None = llama_cpp.llama_model_load_from_file(
            os.fsencode(path), params
        )
    if not model:
        advice = " If the GPU is full, lower `gpu_layers`." * bool(gpu_layers)
        raise ModelError(f"llama.cpp cannot load {path}: {' '.join(errors[:1])}{advice}")
    return model


def create_context(
    model: llama_cpp.llama_model_p,
    size: int,
    batch: int,
    threads: int,
    on_line: Listener | None = None,
) -> llama_cpp.llama_context_p:
    params = llama_cpp.llama_context_default_params()
    params.n_ctx = size
    params.n_batch = params.n_ubatch = batch
    params.n_seq_max = SEQUENCES
    params.n_threads = params.n_threads_batch = threads
    params.kv_unified = True  # One pool, in which a fork copies nothing.
    # Plain attention reads the whole pool for each sequence, so this stays on where it can.
    params.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO
    params.swa_full = True  # Else sliding-window layers forget what a fork or trim needs.
    with listening(on_line) as errors:
        handle: llama_cpp.llama_context_p | None = llama_cpp.llama_init_from_model(model, params)
    if not handle:
        raise EngineError(
            f"llama.cpp could not make a context of {size:,} tokens; a smaller `context` needs "
            f"less memory, and fewer `gpu_layers` less of the GPU's. {' '.join(errors[:1])}"
        )
    return handle
