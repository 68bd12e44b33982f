"""Finds, downloads or converts the GGUF file that a model's name stands for."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub.errors import HFValidationError

from draftcast.engines.embedded.llamacpp.quantise import QUANTISATIONS
from draftcast.engines.embedded.models.convert import Checkpoint, convert
from draftcast.engines.embedded.models.gguf_names import PREFERRED, choose_gguf
from draftcast.errors import DraftcastError, EngineError, ModelError
from draftcast.files import cache_folder

# Raise this when the importer's output changes, so that old conversions are not used.
_IMPORTER_VERSION = 2
_SETTINGS = ["config.json", "generation_config.json", "tokenizer*.json", "chat_template.jinja"]
_FORMS = "Give a .gguf file, a safetensors folder, or a Hub repository (OWNER/NAME[:QUANT])."


def resolve(model: str) -> Path:
    name, quantisation = model, None
    suffixed = re.fullmatch(r"(.+):([\w-]+)", model)
    if suffixed and not os.path.exists(model):  # noqa: PTH110 (Path raises on overlong names)
        name, quantisation = suffixed[1], suffixed[2].upper()
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path raises on an unknown user)
    if name and os.path.isdir(path):  # noqa: PTH112
        return _from_folder(path, quantisation)
    if os.path.isfile(path):  # noqa: PTH113
        if quantisation:
            raise ModelError(f"{name} is one file, so :{quantisation} does not apply to it.")
        return path
    if name.endswith(".gguf") or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        raise ModelError(f"There is no model at {name!r}. {_FORMS}")
    return _from_hub(name, quantisation)


def _from_folder(folder: Path, quantisation: str | None) -> Path:
    files = sorted(file for file in folder.iterdir() if file.is_file())
    if parts := choose_gguf([file.name for file in files], quantisation, str(folder)):
        return folder / parts[0]
    read = [file for file in files if any(map(file.match, ["*.safetensors*", *_SETTINGS]))]
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in read]
    target = _converted(folder.resolve().name, quantisation, f"{folder.resolve()}{stamps}")
    if not target.exists():
        _check_quantisation(quantisation)
        convert(Checkpoint(folder), target, quantisation)
    return target


def _from_hub(repository: str, quantisation: str | None) -> Path:
    """A model that is already on disk works without the network."""
    target = _converted(repository, quantisation, repository)
    if target.exists():
        return target
    if cached := _downloaded(repository, quantisation or PREFERRED):
        return cached
    # Only the Hub can tell whether another file is the default, or was once asked for by name.
    cached = _downloaded(repository, quantisation)
    try:
        with _hub_errors(repository):
            files = hub.list_repo_files(repository)
    except DraftcastError:
        if cached:
            return cached
        raise

    with _hub_errors(repository):
        if parts := choose_gguf(files, quantisation, repository):
            if cached and cached.as_posix().endswith(f"/{parts[0]}"):
                return cached
            return [Path(hub.hf_hub_download(repository, part)) for part in parts][0]  # noqa: RUF015
        if not any(re.fullmatch(r"model.*\.safetensors", file) for file in files):
            raise ModelError(f"{repository} has neither GGUF nor safetensors weights. {_FORMS}")
        _check_quantisation(quantisation)
        folder = Path(hub.snapshot_download(repository, allow_patterns=_SETTINGS))
        checkpoint = Checkpoint(folder)
        weights = ["model*.safetensors", "model.safetensors.index.json"]
        hub.snapshot_download(repository, revision=folder.name, allow_patterns=weights)
    convert(checkpoint, target, quantisation)
    return target


def _downloaded(repository: str, quantisation: str | None) -> Path | None:
    # Each of these errors only means that the file is not cached.
    with suppress(OSError, ValueError):
        folder = Path(hub.snapshot_download(repository, allow_patterns=[], local_files_only=True))
        files = [file.relative_to(folder).as_posix() for file in folder.rglob("*.gguf")]
        if parts := choose_gguf(files, quantisation, repository):
            return folder / parts[0]
    return None


def _check_quantisation(name: str | None) -> None:
    if name and name not in QUANTISATIONS:
        raise ModelError(f"Cannot quantise to {name}. Choose from {', '.join(QUANTISATIONS)}.")


def _converted(name: str, quantisation: str | None, identity: str) -> Path:
    digest = hashlib.sha256(os.fsencode(f"{_IMPORTER_VERSION}{identity}")).hexdigest()[:12]
    file = f"{name.replace('/', '--')}-{quantisation or 'default'}-{digest}.gguf"
    return cache_folder() / file


@contextmanager
def _hub_errors(repository: str) -> Iterator[None]:
    try:
        yield
    except DraftcastError:
        raise
    except Exception as error:  # The Hub client lets its HTTP library's own errors through.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, HFValidationError):
            raise ModelError(
                f"{repository} is not a local path, and the Hub does not have it or refuses "
                "access. Check the name; a private or gated model needs HF_TOKEN."
            ) from error
        raise EngineError(f"Could not download {repository}: {error}") from error
