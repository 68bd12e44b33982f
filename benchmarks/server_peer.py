"""The same two calls, all sent at once to llama-server's parallel slots."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.peer import first_call, second_call


def two_calls(client, work, budget, form):
    """`work` is a list of (problem, seed). Gives the totals, and each output."""

    def ask(messages, **options):
        reply = client.chat.completions.create(
            model="-", messages=messages, max_tokens=budget, **options
        )
        return reply.choices[0].message.content, reply.usage.completion_tokens

    def both(problem, seed):
        question, schema = problem.prompt, problem.output_type
        draft, drafted = ask(
            first_call(question, schema), temperature=0.6 if seed else 0, seed=seed
        )
        text, written = ask(
            second_call(question, schema, draft, form),
            temperature=0,
            response_format={"type": "json_schema", "json_schema": {"name": "-", "schema": schema}},
        )
        return text, drafted, written

    start = time.perf_counter()
    with ThreadPoolExecutor(len(work)) as pool:
        texts, drafted, written = zip(*pool.map(lambda item: both(*item), work), strict=True)
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "draft_tokens": sum(drafted), "output_tokens": sum(written)}, texts
