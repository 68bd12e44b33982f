"""The two calls that people write by hand: a free answer, then a constrained call on it.

It gets our prompts, puts the question first so that its prefix cache helps, and runs in a process
of its own so that its memory can be told from ours.
"""

import json
import resource
import time
from functools import cache

import outlines
from llama_cpp import Llama

from draftcast import Prompts, compile_constraint
from draftcast.engines.embedded.cache import common_prefix
from draftcast.prompts import fill

MODEL = {}


def load(path, threads):
    MODEL["llama"] = Llama(
        str(path), n_ctx=2048, n_threads=threads, n_threads_batch=threads, verbose=False
    )
    # Outlines empties the cache after each call. Keeping it only makes the peer faster,
    # and Llama itself never needs this: all these prompts share their first tokens.
    MODEL["llama"].reset = lambda: None


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


@cache
def _outlines(schema):
    generator = outlines.Generator(
        outlines.from_llamacpp(MODEL["llama"]), outlines.types.JsonSchema(schema)
    )
    generator("Warm up.", max_tokens=3)
    return generator


def _constrained(library, messages, schema, budget):
    if library == "outlines":
        return _outlines(json.dumps(schema))(
            outlines.inputs.Chat(messages), max_tokens=budget, temperature=0
        )
    form = {"type": "json_object", "schema": schema}
    reply = MODEL["llama"].create_chat_completion(
        messages, response_format=form, max_tokens=budget, temperature=0
    )
    return reply["choices"][0]["message"]["content"]


def first_call(question, schema):
    instruction = fill(Prompts().draft, compile_constraint(schema))
    return [{"role": "user", "content": f"{question}\n\n{instruction}"}]


def second_call(question, schema, draft, form):
    prompts, constraint = Prompts(), compile_constraint(schema)
    if form == "fresh":
        instruction = fill(prompts.constrained, constraint)
        return [{"role": "user", "content": f"{question}\n\nSolution:\n{draft}\n\n{instruction}"}]
    return [
        *first_call(question, schema),
        {"role": "assistant", "content": draft},
        {"role": "user", "content": fill(prompts.project, constraint)},
    ]


def two_calls(question, schema, budget, seed, second_calls):
    """One draft, and each of `second_calls` (form, library) after it. Times include the draft."""
    llama = MODEL["llama"]
    if any(library == "outlines" for _, library in second_calls):
        _outlines(json.dumps(schema))  # Compiled once, and not timed.
    asked = first_call(question, schema)
    start = time.perf_counter()
    reply = llama.create_chat_completion(
        asked, max_tokens=budget, temperature=0.6 if seed else 0, seed=seed
    )
    drafting = time.perf_counter() - start
    draft, cached = (
        reply["choices"][0]["message"]["content"],
        llama.input_ids[: llama.n_tokens].tolist(),
    )
    found = {}
    for form, library in second_calls:
        # No variant may use what an earlier one has read. The follow-up must therefore be first.
        llama.n_tokens = common_prefix(cached, llama.input_ids[: llama.n_tokens].tolist())
        messages = second_call(question, schema, draft, form)
        start = time.perf_counter()
        text = _constrained(library, messages, schema, budget)
        found[form, library] = {
            "seconds": drafting + time.perf_counter() - start,
            "text": text,
            "draft_tokens": reply["usage"]["completion_tokens"],
            "output_tokens": len(llama.tokenize(text.encode(), add_bos=False)) + 1,
        }
    return found
