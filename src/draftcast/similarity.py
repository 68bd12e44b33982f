"""How alike two texts are, by a small embedding model that needs no PyTorch."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from draftcast.concurrency import physical_cores
from draftcast.errors import DraftcastError, ModelError, missing_extra

if TYPE_CHECKING:
    from numpy.typing import NDArray

DEFAULT_EMBEDDER, NO_EMBEDDER = "Xenova/all-MiniLM-L6-v2", "none"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx")
_TOKENS, _CHARACTERS = 256, 4000  # Of each text; such models were trained on no more.
_CACHED_SETS = 64
_TEXTS_TO_A_THREAD = 8  # A row's few texts must leave the cores to the language model.
_LOADING = threading.Lock()


class Embedder:
    """A sentence-transformers model with mean pooling, exported to ONNX."""

    def __init__(self, name: str) -> None:
        with missing_extra("similar", "Finding similar labels and examples"):
            import numpy
            import onnxruntime
            from tokenizers import Tokenizer

        self._numpy = numpy
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1  # Short texts gain more from running side by side.
        try:
            self._tokenizer = Tokenizer.from_file(_find(name, ["tokenizer.json"]))
            self._session = onnxruntime.InferenceSession(_find(name, _WEIGHTS), settings)
        except DraftcastError:
            raise
        except Exception as error:  # Neither library has an error class of its own.
            raise ModelError(f"Cannot load the embedder {name}: {error}") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_TOKENS)
        self._sets, self._sets_lock = lru_cache(_CACHED_SETS)(self.embed), threading.Lock()

    def embed(self, texts: Sequence[str]) -> "NDArray[Any]":
        """One row of length 1 for each text, so that a product is a cosine."""
        if len(texts) < _TEXTS_TO_A_THREAD:
            rows = list(map(self._vector, texts))
        else:
            threads = min(physical_cores(), len(texts) // _TEXTS_TO_A_THREAD + 1)
            with ThreadPoolExecutor(threads) as pool:
                rows = list(pool.map(self._vector, texts))
        vectors: NDArray[Any] = self._numpy.array(rows)
        vectors /= self._numpy.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def embed_set(self, texts: tuple[str, ...]) -> "NDArray[Any]":
        """For labels and examples, which come again with every row, and with many rows at once."""
        with self._sets_lock:
            return self._sets(texts)

    def _vector(self, text: str) -> Any:
        """Alone, since a quantised model scales a batch as one, and its texts affect each other."""
        ids = self._numpy.array([self._tokenizer.encode(text[:_CHARACTERS]).ids], "int64")
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        names = (given.name for given in self._session.get_inputs())
        return self._session.run(None, {name: feed[name] for name in names})[0][0].mean(0)


def load_embedder(name: str) -> Embedder | None:
    """Where the default cannot be had, as on a machine with no network, calls go on without it."""
    with _LOADING:
        return _load(name)


@cache
def _load(name: str) -> Embedder | None:
    try:
        return None if name == NO_EMBEDDER else Embedder(name)
    except DraftcastError as error:
        if name != DEFAULT_EMBEDDER:
            raise
        logging.getLogger("draftcast").warning(
            "%s Labels and examples are not ranked. The `embedder` 'none' stops this note.", error
        )
        return None


def _find(name: str, files: Sequence[str]) -> str:
    """The first of these files that the folder or the repository has. One on disk goes first."""
    with missing_extra("similar", "Finding similar labels and examples"):
        from huggingface_hub import hf_hub_download

    ways: list[Callable[[str], str]] = (
        [lambda file: str((Path(name) / file).resolve(strict=True))]
        if Path(name).is_dir()
        else [
            lambda file: hf_hub_download(name, file, local_files_only=True),
            lambda file: hf_hub_download(name, file),
        ]
    )
    *others, (last_way, last_file) = ((way, file) for way in ways for file in files)
    for way, file in others:
        with suppress(Exception):
            return way(file)
    return last_way(last_file)
