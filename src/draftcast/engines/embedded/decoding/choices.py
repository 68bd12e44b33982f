"""Compares whole choices, where token-by-token decoding favours one for how it begins."""

import math
from collections.abc import Collection

from draftcast.engines.embedded.decoding.writer import Steps, Writer
from draftcast.engines.embedded.vocabulary import TokenSet

_COMPARED = 8
_WORD_ENDS = bytes(byte for byte in range(128) if not chr(byte).isalnum())


def rescore(
    writer: Writer,
    offset: int,
    written: bytes,
    choices: Collection[bytes],
    quote: bytes,
    enders: TokenSet,
) -> Steps[None]:
    """Write at `offset` the choice that the unmasked model likeliest says and then stops after."""
    yield from writer.replace(offset, b"")
    start, step, mask = len(writer.ids), (yield from writer.look()), writer.mask
    assert mask
    spelt = {c: tokens for c in sorted(choices) if (tokens := writer.vocabulary.tokenise(c))}
    closing = writer.vocabulary.spell(quote) or []
    rivals = [choice for choice, tokens in spelt.items() if mask.accepts(tokens + closing)]
    rivals.sort(key=lambda choice: (choice != written, -step.logprobs[spelt[choice][0]]))
    stops = writer.vocabulary.starting_with(_WORD_ENDS)

    winner, best = written, -math.inf
    for choice in rivals[:_COMPARED]:
        if step.logprobs[spelt[choice][0]] <= best:
            continue
        writer.rewind(start)
        yield from writer.write(spelt[choice])
        last = yield from writer.look()
        assert last.allowed is not None
        # A separator that leads on to a longer choice is a vote for that one.
        score = last.log_mass_of(enders | (stops & ~last.allowed))
        score += sum(token.logprob or 0.0 for token in writer.tokens[start:])
        if score > best:
            winner, best = choice, score
    yield from writer.replace(offset, winner)
