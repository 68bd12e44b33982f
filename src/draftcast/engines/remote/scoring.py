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
    ids, count, wanted = reply.token_ids, sum(reply.steps), reply.request.alternatives
    if not reply.prefill or len(ids) != reply.prefill.prompt_tokens + reply.thought_steps + count:
        raise EngineError("vLLM did not give an id and a log-probability for each token.")
    body = {**fields, "prompt": ids, "max_tokens": 1, "prompt_logprobs": max(1, wanted)}
    scored = await connection.post(f"{connection.api}/completions", body, headers)
    positions = zip(ids[-count:], scored["choices"][0]["prompt_logprobs"][-count:], strict=True)
    tokens = []
    for token, steps in zip(reply.tokens, reply.steps, strict=True):
        tables = list(islice(positions, steps))
        logprob = sum(table[str(chosen)]["logprob"] for chosen, table in tables)
        log_mass = min(0.0, logprob - (token.logprob or 0.0))
        ranked = sorted(tables[0][1].values(), key=lambda entry: entry["rank"]) if tables else []
        likeliest = [(entry["decoded_token"].encode(), entry["logprob"]) for entry in ranked]
        is_outranked = tables and tables[0][1][str(tables[0][0])]["rank"] != 1
        # Had the likeliest been forbidden, the mask would have taken its probability at least.
        is_forced = is_outranked and math.exp(log_mass) + math.exp(likeliest[0][1]) <= 1 + _ROUNDING
        favourite = likeliest[0][0] if is_forced else token.data
        alternatives = tuple(likeliest[:wanted]) if steps == 1 else ()
        tokens.append(Token(token.data, logprob, log_mass, favourite, alternatives=alternatives))
    return tokens
