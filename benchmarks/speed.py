"""draftcast against the two-call recipe, interleaved, on GSM8K. Run it on an idle machine.

make bench OUT=FILE [BENCH_ARGS="--data GSM8K_FILE --rounds N --llama-server PROGRAM"]
"""

import argparse
import json
import multiprocessing
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path
from statistics import median

import psutil

from benchmarks import peer, server_peer
from benchmarks.llama_server import serving
from benchmarks.timing import MODEL, best_rates, fresh
from draftcast import DraftText, OutputError, Usage
from draftcast.engines.embedded.llamacpp.runtime import physical_cores
from draftcast.engines.embedded.models.resolve import resolve
from draftcast.evals.tasks import load_problems

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BUDGET = 400
OPTIONS = {"method": "dccd", "draft_tokens": BUDGET, "max_tokens": BUDGET, "seed": 0}
PEERS = {
    "fresh": "two_calls",
    "follow-up": "follow_up",
    "llama-server fresh": "server_two_calls",
    "llama-server follow-up": "server_follow_up",
}
LIBRARIES = ("outlines", "llama-cpp-python")


def spread(values):
    return {"median": median(values), "low": min(values), "high": max(values), "n": len(values)}


def is_right(problem, text):
    try:
        return problem.judge(json.loads(text)).right
    except (ValueError, KeyError):
        return False


class Bench:
    def __init__(self, pool, server):
        self.pool = pool
        self.server = server  # The program, model and threads, if there is one.
        self.rates = best_rates(MODEL)
        self.library = {}  # The faster one for each schema.
        self.pilots = []

    def ours(self, problems, **options):
        with fresh(MODEL) as (generator, runtime):
            start = time.perf_counter()
            results = generator.batch(
                [p.prompt for p in problems], problems[0].output_type, **OPTIONS | options
            )
            seconds = time.perf_counter() - start
        usage = sum((result.usage for result in results), Usage())
        # The least time possible: every token at the full pass's rate, but for a lone draft.
        serial = usage.draft_tokens if len(problems) == 1 and "k" not in options else 0
        tokens = (
            usage.prompt_tokens - usage.cached_tokens + usage.draft_tokens + usage.output_tokens
        )
        return {
            "seconds": seconds,
            "limit_seconds": (tokens - serial) / self.rates["prefill"]
            + serial / self.rates["decode"],
            "outside_forward": 1 - runtime.seconds / seconds,
            "right": sum(
                not isinstance(r, OutputError) and is_right(p, r.text)
                for p, r in zip(problems, results, strict=True)
            ),
            **asdict(usage),
        }

    def theirs(self, problem, seed=0, forms=("follow-up", "fresh")):
        """The first call for a schema tries both libraries; later ones use the faster."""
        schema = json.dumps(problem.output_type)
        libraries = [self.library[schema]] if schema in self.library else LIBRARIES[::-1]
        calls = [
            (form, library) for form in forms for library in libraries[: 1 + (form == "fresh")]
        ]
        found = self.pool.submit(
            peer.two_calls, problem.prompt, problem.output_type, BUDGET, seed, calls
        ).result()
        if schema not in self.library:
            self.pilots.append({name: found["fresh", name]["seconds"] for name in LIBRARIES})
            self.library[schema] = min(LIBRARIES, key=self.pilots[-1].get)
        runs = {
            form: found.get((form, self.library[schema])) or found[form, libraries[0]]
            for form in forms
        }
        return {
            form: run | {"right": int(is_right(problem, run["text"]))} for form, run in runs.items()
        }

    def served(self, work, count_right):
        found = {}
        for form in ("fresh", "follow-up") if self.server else ():
            with serving(*self.server) as client:
                run, texts = server_peer.two_calls(client, work, BUDGET, form)
            found[f"llama-server {form}"] = run | {"right": count_right(texts)}
        return found

    def draft_share(self, problem):
        with fresh(MODEL) as (generator, runtime):
            start = time.perf_counter()
            for event in generator.stream(problem.prompt, problem.output_type, **OPTIONS):
                if isinstance(event, DraftText):
                    drafted = time.perf_counter()
            seconds = time.perf_counter() - start
        return {
            "share": (drafted - start) / seconds,
            "seconds": seconds,
            "outside_forward": 1 - runtime.seconds / seconds,
        }

    def restate(self, problem):
        return {"ours": self.ours([problem]), **self.theirs(problem)}

    def batch(self, problems):
        """The peer takes rows in turn, so one pass of it stands between two of ours."""
        before = self.ours(problems)
        rows = [self.theirs(problem) for problem in problems]
        theirs = {form: total([row[form] for row in rows]) for form in rows[0]}
        theirs |= self.served(
            [(problem, 0) for problem in problems],
            lambda texts: sum(map(is_right, problems, texts)),
        )
        return [{"ours": ours, **theirs} for ours in (before, self.ours(problems))]

    def vote(self, problem):
        def count_right(texts):
            ((winner, _),) = Counter("".join(text.split()) for text in texts).most_common(1)
            return int(is_right(problem, winner))

        found = {"ours": self.ours([problem], k=5)}
        rounds = [self.theirs(problem, seed) for seed in range(5)]
        for form in rounds[0]:
            runs = [forms[form] for forms in rounds]
            found[form] = total(runs) | {"right": count_right(run["text"] for run in runs)}
        return found | self.served([(problem, seed) for seed in range(5)], count_right)


def total(runs):
    return {name: sum(run[name] for run in runs) for name in runs[0] if name != "text"}


def wide_vocabulary(problem):
    """Sampled drafts and masked outputs in shared passes: the most Python for each pass."""
    with fresh(MODEL, 150_000) as (generator, runtime):
        options = {
            "k": 4,
            "select": "mass",
            "draft_tokens": 48,
            "max_tokens": 48,
            "on_limit": "close",
        }
        start = time.perf_counter()
        generator.batch([problem.prompt], problem.output_type, **OPTIONS | options)
        return 1 - runtime.seconds / (time.perf_counter() - start)


def scaling(problems):
    """On the small model, where our own share of the time is largest."""
    document = " ".join(problem.prompt for problem in problems)
    work = {
        "prompt x1": [document[:1200]],
        "prompt x10": [document[:12_000]],
        "requests x1": [problem.prompt[:60] for problem in problems[:8]],
        "requests x10": [problem.prompt[:60] for problem in problems[:80]],
    }
    found = {}
    for name, prompts in work.items():
        with fresh(SMALL_MODEL) as (generator, runtime):
            start = time.perf_counter()
            generator.batch(prompts, bool, method="dccd", draft_tokens=16)
            seconds, memory = time.perf_counter() - start, psutil.Process().memory_info().rss
        found[name] = {"seconds": seconds, "forward_seconds": runtime.seconds, "memory": memory}
    return found


def figures_of(name, runs):
    if name == "draft_share":
        return {name: [run["share"] for run in runs]}
    return {
        f"{name}_vs_{key}": [run[form]["seconds"] / run["ours"]["seconds"] for run in runs]
        for form, key in PEERS.items()
        if form in runs[0]
    } | {
        f"{name}_share_of_limit": [
            run["ours"]["limit_seconds"] / run["ours"]["seconds"] for run in runs
        ]
    }


def main(out, data, rounds, llama_server):
    short, steps = (load_problems(task, data, None) for task in ("gsm8k", "gsm8k-steps"))
    arguments = resolve(MODEL), physical_cores()
    report = {
        "model": MODEL,
        "threads": arguments[1],
        "ratios": {},
        "spread": {},
        "runs": {},
    }

    def add(name, runs):
        report["runs"][name] = runs
        figures = figures_of(name, runs)
        report["spread"] |= {key: spread(values) for key, values in figures.items()}
        report["ratios"] |= {key: median(values) for key, values in figures.items()}
        Path(out).write_text(json.dumps(report, indent=1) + "\n")
        print(
            name,
            {key: [round(value, 2) for value in values] for key, values in figures.items()},
            flush=True,
        )

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), peer.load, arguments) as pool:
        bench = Bench(pool, llama_server and (llama_server, *arguments))
        report |= {"best_rates": bench.rates, "peer_libraries": bench.pilots}
        add("restate", [bench.restate(problem) for problem in steps[: 3 * rounds]])
        add("draft_share", [bench.draft_share(problem) for problem in short[: 3 * rounds]])
        add("batch", [run for n in range(rounds) for run in bench.batch(short[10 * n :][:8])])
        votes = [bench.vote(problem) for n in range(rounds) for problem in short[10 * n :][8:10]]
        report["peak_memory"] = {
            "ours": peer.peak_memory(),
            "peer": pool.submit(peer.peak_memory).result(),
        }
    add("vote", votes)
    report |= {"outside_forward_at_150k": wide_vocabulary(steps[0]), "scaling": scaling(short)}
    Path(out).write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("--data", type=Path, help="GSM8K's test.jsonl; by default it is downloaded")
    parser.add_argument("--rounds", type=int, default=1, help="multiplies the number of rows")
    parser.add_argument("--llama-server", help="a native build, as a further peer")
    main(**vars(parser.parse_args()))
