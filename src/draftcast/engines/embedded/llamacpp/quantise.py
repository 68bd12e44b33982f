"""llama.cpp's quantiser."""

import ctypes
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path

import llama_cpp

from draftcast.engines.embedded.llamacpp.log import listening
from draftcast.errors import EngineError

# The types that need no importance matrix.
QUANTISATIONS = {
    name: getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{name}")
    for name in (
        "Q3_K_M",
        "Q4_0",
        "Q4_K_S",
        "Q4_K_M",
        "Q5_0",
        "Q5_K_M",
        "Q6_K",
        "Q8_0",
        "F16",
        "BF16",
    )
} | {"F32": llama_cpp.LLAMA_FTYPE_ALL_F32}
_TENSOR_LINE = re.compile(r"\[\s*\d+/\s*\d+\]")


def quantise(
    source: Path, target: Path, name: str, on_tensor: Callable[[], None], finer: str | None = None
) -> None:
    """Tensors whose names match the pattern `finer` get eight bits, whatever the others get."""
    params = llama_cpp.llama_model_quantize_default_params()
    # The list ends at an empty entry.
    overrides = (llama_cpp.llama_model_tensor_override * 2)()
    if finer:
        overrides[0].pattern, overrides[0].type = finer.encode(), llama_cpp.GGML_TYPE_Q8_0
        params.tt_overrides = overrides
    params.ftype = QUANTISATIONS[name]
    params.max_buf_size = 1 << 28
    failures: list[str] = []

    def run() -> None:
        with listening(lambda line: on_tensor() if _TENSOR_LINE.match(line) else None) as errors:
            paths = os.fsencode(source), os.fsencode(target)
            if llama_cpp.llama_model_quantize(*paths, ctypes.pointer(params)):
                failures.extend(errors or ["no cause given"])

    # On the main thread, Ctrl-C would be raised inside the log callback, where ctypes drops it.
    worker = threading.Thread(target=run, daemon=True)
    worker.start()
    worker.join()
    if failures:
        raise EngineError(f"Quantising to {name} failed: {failures[0]}")
