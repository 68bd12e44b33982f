"""Many sequences in one llama.cpp context."""

import ctypes
import hashlib
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

import llama_cpp
import numpy as np

from draftcast.concurrency import physical_cores
from draftcast.engines.embedded.llamacpp.loading import create_context, load_model
from draftcast.engines.embedded.llamacpp.log import listening
from draftcast.engines.embedded.llamacpp.offload import count_layers, fit_layers
from draftcast.engines.embedded.llamacpp.tokens import read_vocabulary
from draftcast.engines.embedded.passes import CPU, GPU, Batching
from draftcast.engines.embedded.runtime import (
    SEQUENCES,
    Feed,
    Logits,
    choose_context,
    logit_rows,
)
from draftcast.engines.protocol import Profile
from draftcast.errors import EngineError, InputError

_SAMPLED_BYTES = 1 << 16
# These weights are repacked and multiplied with four tokens at a time; any left over go singly,
# so three tokens take longer than four.
_REPACKED = (
    llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0,
    llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_S,
    llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_M,
    llama_cpp.LLAMA_FTYPE_MOSTLY_IQ4_NL,
)


class LlamaCppRuntime:
    def __init__(
        self,
        path: Path,
        *,
        name: str = "",
        context: int | None = None,
        threads: int | None = None,
        gpu_layers: int | None = None,
    ):
        llama_cpp.llama_backend_init()
        if not llama_cpp.llama_supports_gpu_offload():
            if gpu_layers:
                raise InputError(
                    "`gpu_layers` needs a GPU, and this build of llama.cpp finds none."
                )
            gpu_layers = 0
        elif gpu_layers is None:
            gpu_layers = fit_layers(path, context)
        self.sequences = SEQUENCES
        with ExitStack() as resources:
            model = load_model(path, gpu_layers)
            resources.callback(llama_cpp.llama_model_free, model)
            self.batching = _batching(model, gpu_layers)
            vocabulary = read_vocabulary(model)
            self._encode: Callable[[str], list[int]] | None = vocabulary.encode
            self._lock = threading.Lock()
            self.vocabulary = replace(vocabulary, encode=self._encode_while_open)
            parameters = llama_cpp.llama_model_n_params(model)
            self.profile = Profile(name or path.name, "llama.cpp", _identify(path), parameters)
            self.can_trim = not (
                llama_cpp.llama_model_is_recurrent(model) or llama_cpp.llama_model_is_hybrid(model)
            )
            # A file lacks the cells outside a sliding window, which a trim would need.
            is_whole = self.can_trim and not llama_cpp.llama_model_n_swa(model)
            made_with = self.profile.identity, path.stat().st_mtime_ns, llama_cpp.__version__
            self.state_format = f"{made_with} {gpu_layers}" * is_whole
            self.context = choose_context(context, llama_cpp.llama_model_n_ctx_train(model))
            self._handle = create_context(
                model, self.context, self.batching.tokens, threads or physical_cores()
            )
            resources.callback(llama_cpp.llama_free, self._handle)
            self._memory = llama_cpp.llama_get_memory(self._handle)
            self._batch = llama_cpp.llama_batch_init(self.batching.tokens, 0, 1)
            resources.callback(llama_cpp.llama_batch_free, self._batch)
            self._resources = resources.pop_all()

    def forward(self, feeds: Sequence[Feed]) -> list[Logits]:
        batch, size = self._batch, 0
        for feed in feeds:
            for position, token in enumerate(feed.tokens, feed.position):
                batch.token[size] = token
                batch.pos[size] = position
                batch.n_seq_id[size] = 1
                batch.seq_id[size][0] = feed.sequence
                batch.logits[size] = False
                size += 1
        rows = logit_rows(feeds)
        for row in rows:
            batch.logits[row] = True
        batch.n_tokens = size
        _computer(os.getpid()).submit(self._decode).result()
        shape = (len(self.vocabulary.pieces),)
        return [
            np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(self._handle, row), shape)
            for row in rows
        ]

    def _decode(self) -> None:
        with listening() as errors:
            if status := llama_cpp.llama_decode(self._handle, self._batch):
                raise EngineError(f"llama_decode returned {status}. {' '.join(errors[:1])}")

    def fork(self, source: int, target: int, length: int) -> None:
        # Some hybrid caches abort the process if they are given an end.
        end = length if self.can_trim else -1
        llama_cpp.llama_memory_seq_cp(self._memory, source, target, 0, end)

    def trim(self, sequence: int, length: int) -> None:
        if not llama_cpp.llama_memory_seq_rm(self._memory, sequence, length, -1):
            raise EngineError("llama.cpp could not trim a sequence.")

    def save(self, sequence: int, path: Path, tokens: list[int]) -> bool:
        ids = (llama_cpp.llama_token * len(tokens))(*tokens)
        with listening():
            size = llama_cpp.llama_state_seq_save_file(
                self._handle, os.fsencode(path), sequence, ids, len(tokens)
            )
        return bool(size)

    def load(self, sequence: int, path: Path, tokens: list[int]) -> bool:
        ids, count = (llama_cpp.llama_token * len(tokens))(), ctypes.c_size_t()
        with listening():
            size = llama_cpp.llama_state_seq_load_file(
                self._handle, os.fsencode(path), sequence, ids, len(tokens), ctypes.byref(count)
            )
        if not (is_loaded := bool(size) and ids[: count.value] == tokens):
            self.trim(sequence, 0)
        return is_loaded

    def _encode_while_open(self, text: str) -> list[int]:
        """Callers tokenise on their own threads, and must not reach a model that was freed."""
        with self._lock:
            if not self._encode:
                raise EngineError("The engine is closed.")
            return self._encode(text)

    def close(self) -> None:
        with self._lock:
            self._encode = None
            self._resources.close()


@cache
def _computer(process: int) -> ThreadPoolExecutor:
    """One thread runs the passes of all the models in a process; a forked child needs its own.

    OpenMP keeps a team for each thread that has called it, and once the teams outnumber the cores
    it sleeps at every barrier, which can halve the speed.
    """
    return ThreadPoolExecutor(1, "draftcast-llamacpp")


def _batching(model: llama_cpp.llama_model_p, gpu_layers: int) -> Batching:
    if gpu_layers >= count_layers(model):
        return GPU
    if gpu_layers:  # The GPU reads prompts for all the layers, but the CPU's set the pace after.
        return replace(CPU, tokens=GPU.tokens)
    # Where sequences bring unequal numbers of tokens to a pass, attention takes each token past
    # the cells of them all. That doubles the time to read a prompt beside many running jobs.
    batching = replace(CPU, uneven_cost=0.01)
    if llama_cpp.llama_model_ftype(model) in _REPACKED:
        return replace(batching, token_cost=0.75, tile_saving=1.25)
    return batching


def _identify(path: Path) -> str:
    """A digest of pieces from all over the file. It survives a copy to another machine."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for piece in range(1, 64):
            file.seek(size * piece // 64)
            digest.update(file.read(_SAMPLED_BYTES))
    return digest.hexdigest()
