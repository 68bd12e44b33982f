"""64 clients and 1,000 requests on loopback, a tenth malformed and a tenth hanging up.

python -m benchmarks.load_server
"""

import asyncio
import json
import time
from collections import Counter
from functools import partial

import httpx2
import psutil

from draftcast import Generator, Prompts
from tests.conftest import SMALL_MODEL, eventually, record
from tests.serving import serving

CLIENTS, REQUESTS = 64, 1000
# The model is real; the instructions are cut, so that it is not all that is measured.
DEFAULTS = {"prompts": Prompts(draft="", constrained="", project="Go."), "draft_tokens": 3}
MALFORMED = [b"{", b"[]", b'{"messages": []}', b'{"messages": 1}', b"\xff", b"[" * 100_000]


async def request(post, number):
    schema = record(n={"const": number})
    body = {
        "messages": [{"role": "user", "content": str(number)}],
        "response_format": {"type": "json_schema", "json_schema": {"schema": schema}},
        "draftcast": {"method": "dccd" if number % 3 else "constrained"},
        "stream": number % 4 < 2,
    }
    if number % 10 == 3:
        reply = await post(content=MALFORMED[number // 10 % len(MALFORMED)])
        return f"malformed: {reply.status_code}"
    if number % 10 == 7:
        body["draftcast"] = {"method": "dccd", "draft_tokens": 2000}
        try:
            async with asyncio.timeout(0.05 * (number % 100)):
                await post(json=body)
        except TimeoutError:
            return "hung up"
        return "answered before hanging up"
    reply = await post(json=body)
    if reply.status_code != 200:
        return f"failed: {reply.status_code}"
    if body["stream"]:
        chunks = [
            json.loads(line[6:]) for line in reply.text.split("\n\n") if line.startswith("data: {")
        ]
        text = "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
    else:
        text = reply.json()["choices"][0]["message"]["content"]
    return "right" if json.loads(text) == {"n": number} else "invalid or crossed"


async def load(url):
    numbers, outcomes, memory = iter(range(REQUESTS)), Counter(), []

    async def user():
        headers = {"content-type": "application/json"}
        async with httpx2.AsyncClient(headers=headers, timeout=600) as client:
            post = partial(client.post, f"{url}/chat/completions")
            for number in numbers:
                outcome = await request(post, number)
                outcomes[outcome] += 1
                if outcomes.total() % 200 == 0:
                    memory.append(round(psutil.Process().memory_info().rss / 1e6))

    await asyncio.gather(*(user() for _ in range(CLIENTS)))
    return outcomes, memory


def main():
    with Generator(SMALL_MODEL) as generator, serving(generator, DEFAULTS) as url:
        start = time.perf_counter()
        outcomes, memory = asyncio.run(load(url))
        print(dict(outcomes), f"in {time.perf_counter() - start:.0f} s")
        print("MB after each 200 requests:", memory)
        eventually(lambda: generator.drafter.scheduler.load == 0)
        print("No sequence is left.")


if __name__ == "__main__":
    main()
