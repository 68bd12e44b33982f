"""Compares whole choices, where token-by-token decoding favours one for how it begins."""

import math
from collections.abc import Collection, Mapping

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
    prior: Mapping[bytes, float],
) -> Steps[bytes]:
    """Write at `offset` the choice that the unmasked model likeliest says and then stops after.

    `prior` is added to the choices' log-probabilities.
    """
    yield from writer.replace(offset, b"")
    start, step, mask = len(writer.ids), (yield from writer.look()), writer.mask
    assert mask
    spelt = {c: tokens for c in sorted(choices) if (tokens := writer.vocabulary.tokenise(c))}
    closing = writer.vocabulary.spell(quote) or []
    rivals = [choice for choice, tokens in spelt.items() if mask.accepts(tokens + closing)]
    ceilings = {c: float(step.logprobs[spelt[c][0]]) + prior.get(c, 0.0) for c in rivals}
    rivals.sort(key=lambda choice: (choice != written, -ceilings[choice]))
    stops = writer.vocabulary.starting_with(_WORD_ENDS)

    winner, best = written, -math.inf
    for choice in rivals[:_COMPARED]:
        if ceilings[choice] <= best:
            continue
        writer.rewind(start)
        score = prior.get(choice, 0.0)
        for token in spelt[choice]:
            yield from writer.write([token])
            if (score := score + (writer.tokens[-1].logprob or 0.0)) <= best:
                break
        else:
            last = yield from writer.look()
            assert last.allowed is not None
            # A separator that leads on to a longer choice is a vote for that one.
            score += last.log_mass_of(enders | (stops & ~last.allowed))
        if score > best:
            winner, best = choice, score
    yield from writer.replace(offset, winner)
    return winner
