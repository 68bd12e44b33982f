"""Runs faults that users reported against other tools, and prints what comes back.

python -m benchmarks.reported_cases CASES.jsonl [MODEL [METHOD]]
"""

import asyncio
import json
import sys
from pathlib import Path

from draftcast import Choice, Generator, OutputError
from draftcast.concurrency import map_in_order
from draftcast.loader import DEFAULT_MODEL


async def attempt(generator, case, options):
    options = options | {key: case[key] for key in ("max_tokens",) if key in case}
    try:
        result = await generator.agenerate(
            case["prompt"], case.get("schema") or Choice(case["choices"]), **options
        )
    except OutputError as error:
        return f"error  {case['id']}: {error}"
    verdict = (
        "valid" if "value" not in case else "right" if result.value == case["value"] else "WRONG"
    )
    kinds = [intervention.kind for intervention in result.interventions]
    draft = f"\n       draft: {result.draft!r}" if verdict == "WRONG" else ""
    return f"{verdict}  {case['id']}: {result.value!r} {kinds or ''}{draft}"


async def main(path, model=DEFAULT_MODEL, method=None):
    cases = [json.loads(line) for line in Path(path).read_bytes().splitlines()]
    options = {"method": method} if method else {}
    async with Generator(model) as generator:
        async for line in map_in_order(lambda case: attempt(generator, case, options), cases, 16):
            print(line, flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
