"""The same two calls, all sent at once to llama-server's parallel slots.

Give it a native build: packaged ones can be several times slower, and beating those shows nothing.
"""

import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from openai import OpenAI

from benchmarks.peer import first_call, second_call

SLOTS = 8


@contextmanager
def serving(program, path, threads, slots=SLOTS, flags="-c 8192"):
    """A client of a new server, so that its cache is empty."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"--host 127.0.0.1 --port {port} -t {threads} -np {slots} {flags} --offline"
    with subprocess.Popen(
        [program, "-m", path, *command.split()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            client = OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="-", max_retries=10)
            client.chat.completions.create(  # Retried until the model is loaded.
                model="-", messages=[{"role": "user", "content": "Warm up."}], max_tokens=3
            )
            yield client
        finally:
            server.terminate()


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
