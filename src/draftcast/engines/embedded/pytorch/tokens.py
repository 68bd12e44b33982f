"""Reads a transformers tokenizer's vocabulary."""

import threading
from typing import Any

from llguidance.hf import from_tokenizer

from draftcast.engines.embedded.vocabulary import MARKER, NO_END, NO_TEMPLATE, Vocabulary
from draftcast.errors import ModelError


def read_vocabulary(model: Any, tokenizer: Any, size: int) -> Vocabulary:
    """`size` is the width of the logits, which may be padded beyond the tokenizer."""
    try:
        template = tokenizer.get_chat_template()
    except ValueError as error:
        raise ModelError(NO_TEMPLATE) from error
    listed = getattr(model.generation_config, "eos_token_id", None)
    named = [tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])]
    end = tuple(dict.fromkeys(token for token in named if token is not None))
    if not end:
        raise ModelError(NO_END)
    try:
        table = from_tokenizer(tokenizer, eos_token=end[0])
    except ValueError as error:
        raise ModelError(f"The model's tokenizer is not supported: {error}") from error
    pieces = [table.decode_bytes([t]) if t < table.vocab_size else b"" for t in range(size)]
    special, control = set(end), set()
    for token, added in tokenizer.added_tokens_decoder.items():
        if token < size and (added.special or MARKER.fullmatch(added.content.encode())):
            pieces[token] = added.content.encode()
            special.add(token)
            if added.special:
                control.add(pieces[token])
    lock = threading.Lock()  # A fast tokenizer changes its own settings on each call.

    def encode(text: str) -> list[int]:
        with lock:
            return list(tokenizer.encode(text, add_special_tokens=False, verbose=False))

    return Vocabulary(
        pieces,
        frozenset(special),
        end,
        encode,
        template,
        tokenizer.bos_token_id,
        control=frozenset(control),
    )
