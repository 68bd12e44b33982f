"""Picks a model among GGUF files by their names, as llama.cpp's `-hf` does."""

import re
from collections import defaultdict
from collections.abc import Sequence

from draftcast.errors import ModelError

PREFERRED = "Q4_K_M"
_PART = re.compile(r"(?:-\d{5}-of-(\d{5}))?\.gguf$")
# Vision projectors, heads for speculative decoding, and importance matrices.
_NO_MODEL = re.compile(r"(?:(?i:mmproj)|imatrix|(?:mtp|dflash|eagle3|dspark)-)[^/]*$")


def choose_gguf(files: Sequence[str], quantisation: str | None, place: str) -> list[str]:
    """The parts of the wanted model; none if the safetensors weights should be used."""
    models: dict[tuple[str, int], list[str]] = defaultdict(list)
    for file in sorted(files):
        if (part := _PART.search(file)) and not _NO_MODEL.search(file):
            models[file[: part.start()], int(part[1] or 1)].append(file)
    can_convert = any(file.endswith(".safetensors") for file in files)

    def tagged(tag: str) -> list[tuple[str, int]]:
        pattern = re.compile(rf"(?:^|[-_./]){re.escape(tag)}(?:[-.]|$)", re.IGNORECASE)
        # Of several, the plainest: whole before split, and `Q4_K_M` before `Q4_K_M-imat`.
        found = (model for model in models if pattern.search(model[0]))
        return sorted(found, key=lambda model: len(models[model][0]))

    found = tagged(quantisation or PREFERRED)
    if not found and not quantisation and (len(models) == 1 or not can_convert):
        found = tagged("Q8_0") or list(models)
    if found:
        parts = models[found[0]]
        if len(parts) != found[0][1]:
            raise ModelError(f"{place} lacks some parts of {parts[0]}.")
        return parts
    if models and not can_convert:
        names = ", ".join(parts[0] for parts in models.values())
        raise ModelError(f"{place} has no {quantisation} file. It has: {names}.")
    return []
