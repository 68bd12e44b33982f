"""Maps a transformers tokenizer and chat template to GGUF."""

import json
from pathlib import Path
from typing import Any

import gguf

from draftcast.engines.embedded.llamacpp.tokens import END_TOKENS_KEY
from draftcast.engines.embedded.models.architectures import Config, unsupported
from draftcast.engines.embedded.vocabulary import NO_TEMPLATE
from draftcast.errors import ModelError

_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|%s"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# (how text is split before merging, whether whole words skip merging) -> llama.cpp's name for it
_PRE_TOKENIZERS = {
    (("gpt-2",), False): "gpt-2",
    (("digits", "gpt-2"), False): "smollm",
    ((_WORDS % r"\p{N}",), False): "qwen2",
    ((_WORDS % r"\p{N}{1,3}",), False): "smaug-bpe",
    ((_WORDS % r"\p{N}{1,3}",), True): "llama-bpe",
}


def read_json(path: Path) -> dict[str, Any]:
    values: dict[str, Any] = json.loads(path.read_bytes())
    return values


class Tokenizer:
    def __init__(self, folder: Path, config: Config) -> None:
        if not (folder / "tokenizer.json").is_file():
            raise unsupported("a tokenizer without tokenizer.json")
        spec = read_json(folder / "tokenizer.json")
        settings = read_json(folder / "tokenizer_config.json")
        self._pre = _pre_tokenizer(spec)
        self._merges = [m if isinstance(m, str) else " ".join(m) for m in spec["model"]["merges"]]
        self._template = _chat_template(folder, settings)

        size = config.values["vocab_size"]
        self._tokens = [f"[PAD{token}]" for token in range(size)]
        self._types = [gguf.TokenType.UNUSED] * size
        for text, token in spec["model"]["vocab"].items():
            self._tokens[token], self._types[token] = text, gguf.TokenType.NORMAL
        for added in spec["added_tokens"]:
            kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
            self._tokens[added["id"]], self._types[added["id"]] = added["content"], kind

        self._bos = self._named(settings.get("bos_token"))
        self._end = self._named(settings.get("eos_token"))
        generation = folder / "generation_config.json"
        for source in (read_json(generation) if generation.is_file() else {}, config.values):
            ids = source.get("eos_token_id")
            self._end += [ids] if isinstance(ids, int) else ids or []

    def _named(self, token: str | dict[str, str] | None) -> list[int]:
        text = token["content"] if isinstance(token, dict) else token
        return [self._tokens.index(text)] if text else []

    def write(self, writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self._pre)
        writer.add_token_list(self._tokens)
        writer.add_token_types(self._types)
        writer.add_token_merges(self._merges)
        writer.add_chat_template(self._template)
        # Left out, either id would default to an ordinary token.
        writer.add_bos_token_id((self._bos or self._end)[0])
        writer.add_eos_token_id(self._end[0])
        writer.add_string(END_TOKENS_KEY, " ".join(map(str, self._end)))
        writer.add_add_bos_token(False)  # As in transformers, only the template writes one.


def _pre_tokenizer(spec: dict[str, Any]) -> str:
    root = spec.get("pre_tokenizer") or {}
    splits = []
    for step in root.get("pretokenizers", [root]):
        match step:
            case {"type": "ByteLevel", "add_prefix_space": False}:
                splits += ["gpt-2"] if step.get("use_regex", True) else []
            case {"type": "Digits", "individual_digits": True}:
                splits.append("digits")
            case {"type": "Split", "pattern": {"Regex": pattern}}:
                splits.append(pattern)
            case _:
                splits.append("unknown")
    name = _PRE_TOKENIZERS.get((tuple(splits), spec["model"].get("ignore_merges", False)))
    normalizer = (spec.get("normalizer") or {}).get("type")
    if not name or spec["model"].get("type", "BPE") != "BPE" or normalizer not in (None, "NFC"):
        raise unsupported("its kind of tokenizer (only the common byte-level BPE ones are mapped)")
    return name


def _chat_template(folder: Path, settings: dict[str, Any]) -> str:
    file = folder / "chat_template.jinja"
    template = file.read_text("utf-8") if file.is_file() else settings.get("chat_template")
    if isinstance(template, list):
        template = next((t["template"] for t in template if t["name"] == "default"), None)
    if not isinstance(template, str):
        raise ModelError(NO_TEMPLATE)
    return template
