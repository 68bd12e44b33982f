"""Seconds from the end of a draft to its result, with the model as its own projector or a tiny one.

python -m benchmarks.projector gsm8k-steps test.jsonl
"""

import argparse
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from draftcast import DraftText, Generator, OutputError, load_engine
from draftcast.evals.tasks import load_problems
from draftcast.loader import DEFAULT_MODEL

_WARM_UP = {"method": "dccd", "draft_tokens": 16, "max_tokens": 16}


def timed(generator, problem):
    """The draft's seconds, and those of all that follows it, even if that fails."""
    start = drafted = time.perf_counter()
    with suppress(OutputError):
        for event in generator.stream(problem.prompt, problem.output_type, method="dccd"):
            if isinstance(event, DraftText):
                drafted = time.perf_counter()
    return drafted - start, time.perf_counter() - drafted


def main(task, data, projector, rows):
    warm_up, *problems = load_problems(task, data, None)[: rows + 1]
    model, tiny = load_engine(DEFAULT_MODEL), load_engine(projector)
    with Generator(model) as alone, Generator(model, projector=tiny) as pair:
        sides = {"own": alone, "tiny": pair}
        for generator in sides.values():
            with suppress(OutputError):
                generator.generate(warm_up.prompt, warm_up.output_type, **_WARM_UP)
        times = {name: [] for name in sides}
        for at, problem in enumerate(problems):
            for name in sorted(sides, reverse=bool(at % 2)):
                times[name].append(timed(sides[name], problem))
    figures = {name: [after for _, after in own] for name, own in times.items()}
    figures["draft"] = [draft for own in times.values() for draft, _ in own]
    for name, seconds in figures.items():
        print(f"{name}: {median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task")
    parser.add_argument("data", type=Path)
    parser.add_argument("--projector", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--rows", type=int, default=5)
    main(**vars(parser.parse_args()))
