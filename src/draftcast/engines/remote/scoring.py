"""The exact tax on vLLM, from a second call.

Its log-probabilities follow the mask: log q. Scoring the same token ids as a prompt gives the
unmasked log p, and the feasible mass is p / q.
"""

import math
from collections.abc import Mapping
from itertools import islice

from draftcast.engines.protocol import Token
from draftcast.engines.remote.connection import Connection
from draftcast.engines.remote.reply import StreamedReply
from draftcast.errors import EngineError

_ROUNDING = 0.02


async def score(
    connection: Connection,
    fields: Mapping[str, object],
    reply: StreamedReply,
    headers: Mapping[str, str],
) -> list[Token]:
    """`fields` name the model, and the salt if there is one."""
    ids, count = reply.token_ids, sum(reply.steps)
    if not reply.prefill or len(ids) != reply.prefill.prompt_tokens + count:
        raise EngineError("vLLM did not give an id and a log-probability for each token.")
    body = {**fields, "prompt": ids, "max_tokens": 1, "prompt_logprobs": 1}
    scored = await connection.post(f"{connection.api}/completions", body, headers)
    positions = zip(ids[-count:], scored["choices"][0]["prompt_logprobs"][-count:], strict=True)
    tokens = []
    for token, steps in zip(reply.tokens, reply.steps, strict=True):
        tables = list(islice(positions, steps))
        logprob = sum(table[str(chosen)]["logprob"] for chosen, table in tables)
        log_mass = min(0.0, logprob - (token.logprob or 0.0))
        favourite = token.data
        if tables and tables[0][1][str(tables[0][0])]["rank"] != 1:
            best = min(tables[0][1].values(), key=lambda entry: entry["rank"])
            # Had it been forbidden, the mask would have taken its probability at least.
            if math.exp(log_mass) + math.exp(best["logprob"]) <= 1 + _ROUNDING:
                favourite = best["decoded_token"].encode()
        tokens.append(Token(token.data, logprob, log_mass, favourite))
    return tokens
