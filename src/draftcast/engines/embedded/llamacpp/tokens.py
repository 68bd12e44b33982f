"""Reads a loaded model's vocabulary."""

import ctypes

import llama_cpp

from draftcast.engines.embedded.vocabulary import MARKER, NO_END, NO_TEMPLATE, Vocabulary
from draftcast.errors import ModelError

# GGUF has fields for three end tokens at most, so the importer lists them all under this key.
END_TOKENS_KEY = "draftcast.end_token_ids"


def read_vocabulary(model: llama_cpp.llama_model_p) -> Vocabulary:
    template = llama_cpp.llama_model_chat_template(model, None)
    vocab = llama_cpp.llama_model_get_vocab(model)
    if not template or not vocab:
        raise ModelError(NO_TEMPLATE)

    buffer = ctypes.create_string_buffer(1 << 14)
    pieces, special, control, end = [], set(), set(), [llama_cpp.llama_vocab_eos(vocab)]
    for token in range(llama_cpp.llama_vocab_n_tokens(vocab)):
        kind = llama_cpp.llama_vocab_get_attr(vocab, token)
        size = llama_cpp.llama_token_to_piece(vocab, token, buffer, len(buffer), 0, True)
        piece = (
            b""
            if kind & llama_cpp.LLAMA_TOKEN_ATTR_UNUSED
            else ctypes.string_at(buffer, max(size, 0))
        )
        pieces.append(piece)
        if kind & (llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN) or (
            kind & llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED and MARKER.fullmatch(piece)
        ):
            special.add(token)
            # llama.cpp takes the flag off gpt-oss's markers, for its own parser's sake.
            if kind & llama_cpp.LLAMA_TOKEN_ATTR_CONTROL or piece.startswith(b"<|"):
                control.add(piece)
        if llama_cpp.llama_vocab_is_eog(vocab, token):
            end.append(token)
    if llama_cpp.llama_model_meta_val_str(model, END_TOKENS_KEY.encode(), buffer, len(buffer)) > 0:
        end += map(int, buffer.value.split())
    end = [token for token in dict.fromkeys(end) if token >= 0]
    if not end:
        raise ModelError(NO_END)

    def encode(text: str) -> list[int]:
        data = text.encode()
        tokens = (llama_cpp.llama_token * (len(data) + 8))()
        size = llama_cpp.llama_tokenize(vocab, data, len(data), tokens, len(tokens), False, True)
        if size < 0:  # Some tokenizers write a space as three byte tokens.
            tokens = (llama_cpp.llama_token * -size)()
            size = llama_cpp.llama_tokenize(vocab, data, len(data), tokens, -size, False, True)
        return list(tokens[:size])

    bos = llama_cpp.llama_vocab_bos(vocab)
    return Vocabulary(
        pieces=pieces,
        special=frozenset(special.union(end)),
        end=tuple(end),
        encode=encode,
        template=template.decode(),
        bos=bos if bos >= 0 else None,
        adds_bos=llama_cpp.llama_vocab_get_add_bos(vocab),
        control=frozenset(control),
    )
