"""Converts a safetensors folder to a quantised GGUF file, one tensor in memory at a time."""

import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from filelock import FileLock
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import Progress

from draftcast.engines.embedded.llamacpp.quantise import quantise
from draftcast.engines.embedded.models.architectures import Config, unsupported
from draftcast.engines.embedded.models.tokenizer import Tokenizer, read_json
from draftcast.errors import EngineError, ModelError

_F32 = gguf.GGMLQuantizationType.F32
_TYPES = {"F32": _F32, "F16": gguf.GGMLQuantizationType.F16, "BF16": gguf.GGMLQuantizationType.BF16}
# Four bits a weight cost small models much of their accuracy, and save them little time.
_SMALL_MODEL = 1_000_000_000
# These are a thirtieth of the weights, and at four bits cause a third of the error.
_SENSITIVE = r"attn_[kv]\.weight"


class Checkpoint:
    """A folder's settings. Reading them refuses a model before its weights are downloaded."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with _reading(folder):
            self.config = Config(read_json(folder / "config.json"))
            self.tokenizer = Tokenizer(folder, self.config)

    def tensors(self) -> dict[str, LocalTensor]:
        """The weights, by their GGUF names."""
        names = gguf.get_tensor_name_map(self.config.architecture.gguf, self.config.layers)
        tensors = {}
        with _reading(self.folder):
            index = self.folder / "model.safetensors.index.json"
            files = read_json(index)["weight_map"].values() if index.is_file() else None
            for file in sorted(set(files or ["model.safetensors"])):
                for name, tensor in SafetensorsLocal(self.folder / file).tensors.items():
                    tied = name == "lm_head.weight" and self.config.values.get(
                        "tie_word_embeddings"
                    )
                    if tied or name.endswith("rotary_emb.inv_freq"):
                        continue
                    mapped = names.get_name(name, try_suffixes=(".weight", ".bias"))
                    if mapped is None or tensor.dtype not in _TYPES:
                        raise unsupported(f"the {tensor.dtype} tensor {name}")
                    place = tensor.data_range
                    if place.offset + place.size > place.filename.stat().st_size:
                        raise ValueError(f"{file} is cut short")
                    tensors[mapped] = tensor
        return tensors


def convert(checkpoint: Checkpoint, target: Path, quantisation: str | None) -> None:
    """Write `target` whole or not at all. Of several processes, one does the work."""
    tensors = checkpoint.tensors()
    parameters = sum(math.prod(tensor.shape) for tensor in tensors.values())
    finer = None if quantisation else _SENSITIVE
    quantisation = quantisation or ("Q8_0" if parameters < _SMALL_MODEL else "Q4_0")
    scratch = target.with_suffix(".partial")  # A fixed name, so that a killed run leaves one.
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if target.exists():
                return
            scratch.mkdir(exist_ok=True)
            try:
                with Progress(console=Console(stderr=True), redirect_stdout=False) as progress:
                    bar = progress.add_task(f"Converting to {quantisation}", total=2 * len(tensors))
                    full, small = scratch / "full.gguf", scratch / "quantised.gguf"
                    _write(checkpoint, tensors, full, lambda: progress.advance(bar))
                    quantise(full, small, quantisation, lambda: progress.advance(bar), finer)
                small.replace(target)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise EngineError(
            f"Cannot write the converted model to {target.parent}: {error}"
        ) from error


def _write(
    checkpoint: Checkpoint, tensors: dict[str, LocalTensor], path: Path, done: Callable[[], None]
) -> None:
    config = checkpoint.config
    with closing(gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[config.architecture.gguf])) as writer:
        with _reading(checkpoint.folder):
            config.write(writer)
            checkpoint.tokenizer.write(writer)
            divisors = config.rope_divisors()
        for name, tensor in tensors.items():
            kind = _TYPES[tensor.dtype] if len(tensor.shape) > 1 else _F32
            size = math.prod(tensor.shape) * gguf.GGML_QUANT_SIZES[kind][1]
            writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, kind)
        if divisors is not None:
            name = "rope_freqs.weight"
            writer.add_tensor_info(name, divisors.shape, divisors.dtype, divisors.nbytes)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, tensor in tensors.items():
            writer.write_tensor_data(_load(name, tensor, config))
            done()
        if divisors is not None:
            writer.write_tensor_data(divisors)


def _load(name: str, tensor: LocalTensor, config: Config) -> NDArray[Any]:
    data = np.asarray(tensor.mmap_bytes())
    if len(tensor.shape) == 1:  # llama.cpp wants norms and biases in float32.
        return gguf.dequantize(data, _TYPES[tensor.dtype])
    if config.architecture.interleaves_rope and name.endswith(("attn_q.weight", "attn_k.weight")):
        heads = tensor.shape[0] // config.head_size
        return np.ascontiguousarray(
            data.reshape(heads, 2, config.head_size // 2, -1).swapaxes(1, 2)
        )
    return data


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        cause = f"the setting {error} is missing" if isinstance(error, KeyError) else error
        raise ModelError(f"{folder} is not a whole safetensors model: {cause}") from error
