"""draftcast against llama-server on real jobs, in turns. Run it on an idle machine.

make bench OUT=FILE [BENCH_ARGS="--data FOLDER --only vote"]
"""

import argparse
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import median

from benchmarks.jobs import peer
from benchmarks.jobs.catalogue import JOBS
from benchmarks.llama_server import copy_slot, serving
from benchmarks.timing import Timed
from draftcast import Generator, OutputError, Usage
from draftcast.concurrency import physical_cores
from draftcast.engines.embedded.engine import EmbeddedEngine
from draftcast.engines.embedded.models.resolve import resolve
from draftcast.evals.tasks import load_problems
from draftcast.loader import DEFAULT_MODEL
from draftcast.seeds import DIVERSE_TEMPERATURE

WARM_UP = 120  # A row that is not timed.


@dataclass(frozen=True)
class Work:
    job: str
    forms: tuple[str, ...]  # The peer's. The first gives the ratio, and any other one of its own.
    first: int
    rows: int  # In one turn.
    pairs: int = 5
    k: int = 1


WORK = {
    "extract_one": Work("restaurants8k", ("reasoning", "plain"), 80, 1, pairs=12),
    "extract_rows": Work("restaurants8k", ("reasoning", "plain"), 0, 13),
    "classify_rows": Work("banking77", ("plain",), 0, 13),
    "reason_rows": Work("gsm8k", ("reasoning",), 0, 4),
    "vote": Work("gsm8k", ("reasoning",), 20, 1, k=5),
}


class Ours:
    def __init__(self, generator, runtime, rate):
        self.generator, self.runtime, self.rate = generator, runtime, rate

    def warm_up(self, problem, work):
        """A row that needs no draft would leave the prompts of our questions unread."""
        self.answer([problem], replace(work, k=1))
        self.generator.generate("Ulla is 31. How old is she in 4 years?", int, draft_tokens=1)

    def answer(self, problems, work):
        seconds, tokens = self.runtime.seconds, self.runtime.tokens
        prompts = [problem.prompt for problem in problems]
        results = self.generator.batch(prompts, problems[0].output_type, k=work.k, seed=0)
        usage = sum((result.usage or Usage() for result in results), Usage())
        needed = usage.prompt_tokens - usage.cached_tokens + usage.draft_tokens
        values = [None if isinstance(r, OutputError) else r.json_value for r in results]
        return values, asdict(usage) | {
            "limit_seconds": (needed + usage.output_tokens) / self.rate,
            "forward_seconds": self.runtime.seconds - seconds,
            "tokens_computed": self.runtime.tokens - tokens,
        }


class Theirs:
    def __init__(self, client, problems, form):
        self.client, self.heads, self.form = client, peer.heads_of(problems), form

    def warm_up(self, problem, work):
        self._ask(problem, max_tokens=1, extra_body={"id_slot": 0})
        copy_slot(self.client, 0, work.rows)

    def answer(self, problems, work):
        options = {"n": work.k, "temperature": DIVERSE_TEMPERATURE, "seed": 0} if work.k > 1 else {}
        with ThreadPoolExecutor(work.rows) as pool:
            replies = list(pool.map(lambda p: self._ask(p, **options), problems))
        values = []
        for problem, reply in zip(problems, replies, strict=True):
            votes = (peer.value_of(choice.message, problem.output_type) for choice in reply.choices)
            values.append(peer.winner(votes))
        return values, {"output_tokens": sum(reply.usage.completion_tokens for reply in replies)}

    def _ask(self, problem, **options):
        asked = {"model": "-", "temperature": 0, "max_tokens": peer.BUDGET, "timeout": 3600}
        asked |= peer.request_for(problem, self.form, [], self.heads)
        return self.client.chat.completions.create(**asked | options)


@contextmanager
def their_server(program, path, threads, work):
    """Its n-gram speculation only slowed it down, even for one request at a time."""
    slots = work.rows * work.k
    with tempfile.TemporaryDirectory() as saved:
        flags = f"-c {1536 * slots} --kv-unified --cache-ram 0 --slot-save-path {saved}"
        with serving(program, path, threads, slots, flags) as client:
            yield client


def pairs(sides, problems, work):
    """All sides answer the same new rows, and take turns to go first."""
    for side in sides.values():
        side.warm_up(problems[WARM_UP], work)
    size = work.rows
    for at in range(work.pairs):
        rows, pair = problems[work.first + at * size :][:size], {"rows": size}
        for name in sorted(sides, reverse=bool(at % 2)):
            start = time.perf_counter()
            values, counts = sides[name].answer(rows, work)
            seconds = time.perf_counter() - start
            right = sum(
                v is not None and p.judge(v).right for p, v in zip(rows, values, strict=True)
            )
            pair[name] = {"seconds": seconds, "right": right, **counts}
        yield pair


def figures(runs, form):
    def total(side, name):
        return sum(run[side][name] for run in runs)

    ratios = [run[form]["seconds"] / run["ours"]["seconds"] for run in runs]
    return {
        "median": median(ratios),
        "low": min(ratios),
        "high": max(ratios),
        "pairs": len(runs),
        "rows": sum(run["rows"] for run in runs),
        "right": {side: total(side, "right") for side in ("ours", form)},
        "seconds": {side: total(side, "seconds") for side in ("ours", form)},
        "share_of_limit": total("ours", "limit_seconds") / total("ours", "seconds"),
        "outside_forward": 1 - total("ours", "forward_seconds") / total("ours", "seconds"),
    }


def main(out, data, llama_server, only, model):
    path, threads = resolve(model), physical_cores()
    runtime = Timed(path)
    rates = {"full_pass": runtime.best_rate(64), "one_token": runtime.best_rate(1)}
    report = {"model": model, "threads": threads, "best_rates": rates}
    report |= {"ratios": {}, "figures": {}, "runs": {}}
    with closing(EmbeddedEngine(runtime)) as engine, Generator(engine) as generator:
        ours = Ours(generator, runtime, rates["full_pass"])
        for name in only or WORK:
            work = WORK[name]
            job = next(job for job in JOBS if job.folder == work.job)
            file = Path(data, job.file)
            if job.task == "own" and not file.exists():
                print(f"{name} is left out: it needs {file}.")
                continue
            problems = load_problems(job.task, file if file.exists() else None, None)
            with ExitStack() as servers:
                sides = {"ours": ours}
                for form in work.forms:
                    client = servers.enter_context(their_server(llama_server, path, threads, work))
                    sides[form] = Theirs(client, problems, form)
                runs = report["runs"][name] = list(pairs(sides, problems, work))
            for form in work.forms:
                key = name if form == work.forms[0] else f"{name}_{form}"
                report["figures"][key] = figures(runs, form)
                report["ratios"][key] = report["figures"][key]["median"]
                print(key, json.dumps(report["figures"][key]), flush=True)
            Path(out).write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("--data", default="../shared/data", help="holds jobs/ and gsm8k/")
    parser.add_argument("--llama-server", default="llama-server", help="a native build")
    parser.add_argument("--only", nargs="+", choices=WORK)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    main(**vars(parser.parse_args()))
