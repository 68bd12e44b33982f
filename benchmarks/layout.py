"""Tokens a second for each cache layout, attention kernel, pass size and quantisation.

python -m benchmarks.layout
"""

import ctypes
import time
from contextlib import closing
from dataclasses import replace
from unittest.mock import patch

import llama_cpp

from draftcast.engines.embedded.llamacpp import runtime as llamacpp
from draftcast.engines.embedded.models.resolve import resolve
from draftcast.engines.embedded.runtime import Feed

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

LENGTH, SEQUENCES = 320, 16
SPLIT = {"kv_unified": False, "n_seq_max": SEQUENCES}
# Context settings, tokens in a pass, and the weights' type.
VARIANTS = {
    "default": ({}, 64, ""),
    "no flash attention": ({"flash_attn_type": 0}, 64, ""),
    "split cache": (SPLIT, 64, ""),
    "split cache, no flash attention": (SPLIT | {"flash_attn_type": 0}, 64, ""),
    "8-bit cache": ({"type_k": 8, "type_v": 8}, 64, ""),
    "passes of 32": ({}, 32, ""),
    "passes of 320": ({}, 320, ""),
    "Q4_K_M": ({}, 64, ":Q4_K_M"),
    "Q8_0": ({}, 64, ":Q8_0"),
}


def measure(runtime):
    def seconds(feeds):
        start = time.perf_counter()
        runtime.forward(feeds)
        return time.perf_counter() - start

    def decode(count):
        times = []
        for _ in range(4):
            times.append(seconds([Feed(n, LENGTH, [100], 1) for n in range(count)]))
            for sequence in range(count):
                runtime.trim(sequence, LENGTH)
        return count / min(times)

    size, handle = runtime.batching.tokens, runtime._handle
    prefill = LENGTH / sum(seconds([Feed(0, at, [100] * size, 1)]) for at in range(0, LENGTH, size))
    state = (ctypes.c_uint8 * llama_cpp.llama_state_seq_get_size(handle, 0))()
    llama_cpp.llama_state_seq_get_data(handle, state, len(state), 0)
    for sequence in range(1, SEQUENCES):  # Copies, since a fork would share its cells.
        assert llama_cpp.llama_state_seq_set_data(handle, state, len(state), sequence)
    return prefill, decode(1), decode(5), decode(SEQUENCES)


def main():
    create = llama_cpp.llama_init_from_model
    print("| Variant | Prefill | 1 sequence | 5 | 16 |")
    for name, (settings, size, weights) in VARIANTS.items():

        def create_variant(model, params, settings=settings):
            for field, value in settings.items():
                setattr(params, field, value)
            return create(model, params)

        with (
            patch.object(llama_cpp, "llama_init_from_model", create_variant),
            patch.object(llamacpp, "CPU", replace(llamacpp.CPU, tokens=size)),
            closing(llamacpp.LlamaCppRuntime(resolve(MODEL + weights))) as runtime,
        ):
            print(
                f"| {name} |",
                " | ".join(f"{rate:.1f}" for rate in measure(runtime)),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
