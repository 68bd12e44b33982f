"""Keeps all K candidates of each row, so that any rule can be replayed on them."""

import asyncio
import math
from contextlib import suppress

from benchmarks.selection import K
from draftcast import OutputError

_ROWS_AT_ONCE = 3


async def sample(generator, problems, rows, journal):
    done = {entry["row"] for entry in journal.entries()}
    pending = (row for row in rows if row not in done)

    async def worker():
        for row in pending:
            problem, made = problems[row], []
            with suppress(OutputError):
                result = await generator.agenerate(
                    problem.prompt, problem.output_type, method="dccd", k=K, select="mass", seed=0
                )
                made = [_described(candidate, problem) for candidate in result.candidates]
            journal.append({"row": row, "candidates": made})

    await asyncio.gather(*(worker() for _ in range(_ROWS_AT_ONCE)))


def _described(candidate, problem):
    if candidate.error:
        return {"answer": None, "right": False, "draft": candidate.draft}
    signs = candidate.fields[0].signs
    return {
        "answer": candidate.json_value,
        "right": problem.judge(candidate.json_value).right,
        "tax": candidate.tax,
        "confidence": candidate.row_confidence,
        "doubt": signs.get("draft_doubt", 0.0),
        "slips": bool(signs.get("draft_slips")),
        "tokens": round(100 * math.exp(signs.get("draft_length", 0.0))) + len(candidate.tokens),
        "draft": candidate.draft,
    }
