"""`draftcast batch` at scale, against stand-ins: 512 requests in flight, and 100,000 rows.

python -m benchmarks.load_client
"""

import asyncio
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from draftcast import Choice, Generator, Token, compile_constraint
from draftcast.batch import Batch, Source
from draftcast.engines.protocol import Generation, Profile

IN_FLIGHT, LATENCY = 512, 1.0
MODELS = json.dumps({"data": [{"id": "m", "owned_by": "vllm"}]})
CHUNKS = [{"choices": [{"delta": {"content": text}}]} for text in "yes"]
CHUNKS.append({"choices": [{"delta": {}, "finish_reason": "stop"}]})
EVENTS = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in CHUNKS) + "data: [DONE]\n\n"


class Instant:
    profile = Profile("instant", "instant", "instant")

    async def prepare(self, constraint):
        pass

    async def generate(self, request):
        yield (token := Token(b"yes"))
        yield Generation("yes", (token,), "stop")


def run(folder, rows, *command):
    """Seconds and peak megabytes of one job."""
    source, output = folder / "in.csv", folder / f"{time.time_ns()}.csv"
    with source.open("w") as file:  # Line by line: a child's peak memory starts at its parent's.
        file.write("prompt\n")
        file.writelines(f"row {n} {'text ' * 20}\n" for n in range(rows))
    start = time.perf_counter()
    job = subprocess.Popen([sys.executable, "-m", *command, source, "-o", output])
    _, status, usage = os.wait4(job.pid, 0)
    seconds = time.perf_counter() - start
    assert status == 0
    with output.open(encoding="utf-8-sig", newline="") as file:
        assert sum(not row["error"] for row in csv.DictReader(file)) == rows
    return seconds, usage.ru_maxrss / 1000


async def over_http(folder):
    held = most = 0

    async def serve(reader, writer):
        nonlocal held, most
        while head := await reader.readline():
            headers = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = MODELS
            if head.startswith(b"POST"):
                await reader.readexactly(int(headers.split(b"content-length:")[1].split()[0]))
                most = max(most, held := held + 1)
                await asyncio.sleep(LATENCY)
                held, body = held - 1, EVENTS
            kind = "application/json" if body is MODELS else "text/event-stream"
            writer.write(
                f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\n"
                f"content-length: {len(body)}\r\n\r\n{body}".encode()
            )
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, backlog=2048) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        command = "draftcast batch -q --choice yes --method constrained "
        command += f"--base-url {url} --concurrency {IN_FLIGHT}"
        for rows in (5000, 10_000):
            seconds, memory = await asyncio.to_thread(run, folder, rows, *command.split())
            print(
                f"{rows} requests: {most} in flight, {rows / seconds:.0f} a second, {memory:.0f} MB"
            )


def main():
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(over_http(Path(name)))
        for rows in (10_000, 100_000):
            seconds, memory = run(Path(name), rows, "benchmarks.load_client")
            print(f"{rows} rows, no model: {rows / seconds:.0f} a second, {memory:.0f} MB")


if __name__ == "__main__":
    if arguments := sys.argv[1:]:
        source, output = Source(Path(arguments[0])), Path(arguments[2])
        job = Batch(
            source, output, compile_constraint(Choice("yes")), {"method": "constrained"}, 16
        )
        job.run(lambda: Generator(Instant()), lambda _: None)
    else:
        main()
