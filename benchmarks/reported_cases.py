"""Runs small cases of known faults on a real model, and prints what comes back.

python -m benchmarks.reported_cases CASES.jsonl [--model M] [--method M] [--only ID ...]
"""

import argparse
import asyncio
import json
import sys
from pathlib import Path

from draftcast import Choice, Generator, Grammar, OutputError, Tools
from draftcast.concurrency import map_in_order
from draftcast.constraints import load_schema


def output_type(case):
    kinds = {"schema": dict, "choices": Choice, "grammar": Grammar, "tools": Tools}
    kinds["python"] = load_schema
    return next(kind(case[key]) for key, kind in kinds.items() if key in case)


async def attempt(generator, case, options):
    options = options | {key: case[key] for key in ("max_tokens", "draft") if key in case}
    try:
        result = await generator.agenerate(case["prompt"], output_type(case), **options)
    except OutputError as error:
        verdict = "right" if case.get("refused") else "ERROR"
        return f"{verdict}  {case['id']}: {error}\n       {error.text!r}, draft: {error.draft!r}"
    is_right = case.get("value") in (result.json_value, repr(result.value))
    is_open = "value" not in case and not case.get("refused")
    verdict = "valid" if is_open else "right" if is_right else "WRONG"
    kinds = [intervention.kind for intervention in result.interventions]
    draft = f"\n       draft: {result.draft!r}" if verdict == "WRONG" else ""
    return f"{verdict}  {case['id']}: {result.text!r} {kinds or ''}{draft}"


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--only", nargs="+")
    given = parser.parse_args()
    sys.path.insert(0, str(given.cases.parent))  # For the Python types that cases name.
    cases = map(json.loads, given.cases.read_bytes().splitlines())
    cases = [case for case in cases if not given.only or case["id"] in given.only]
    options = {"method": given.method}
    async with Generator(given.model, threads=given.threads) as generator:
        async for line in map_in_order(lambda case: attempt(generator, case, options), cases, 16):
            print(line, flush=True)


if __name__ == "__main__":
    asyncio.run(main())
