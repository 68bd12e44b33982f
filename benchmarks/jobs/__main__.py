"""Runs one side on the jobs, from where it stopped, or prints the table."""

import argparse
import json
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from benchmarks.jobs import peer, table
from benchmarks.jobs.catalogue import JOBS
from benchmarks.llama_server import serving
from draftcast import Generator
from draftcast.engines.embedded.models.resolve import resolve
from draftcast.evals.evaluation import Evaluation, evaluate
from draftcast.evals.methods import Contender
from draftcast.evals.tasks import load_problems
from draftcast.loader import DEFAULT_MODEL
from draftcast.options import read_options


def run_ours(jobs, args):
    with Generator(threads=args.threads) as generator, tempfile.TemporaryDirectory() as scratch:
        for job in jobs:
            examples = Path(scratch, f"{job.folder}.jsonl")
            examples.write_text("".join(json.dumps(r) + "\n" for r in job.example_rows(args.data)))
            options = read_options({"seed": 0, "examples": examples if job.examples else None})
            problems = load_problems(job.task, Path(args.data, job.file), None)
            rows = range(*args.rows) if args.rows else range(job.rows)
            asked = Evaluation(job.task, problems, rows, [Contender("auto")], None, options, 8)
            started = time.process_time()
            evaluate(asked, Path(args.results, job.folder), lambda: nullcontext(generator), _quiet)
            print(job.folder, f"{time.process_time() - started:.0f} s of CPU time", flush=True)


def _quiet(done, total):
    pass


def run_peer(jobs, args):
    Path(args.results, "peer").mkdir(parents=True, exist_ok=True)
    path, flags = resolve(DEFAULT_MODEL), "-c 65536 --no-kv-unified --cache-ram 0 --slot-save-path "
    with (
        tempfile.TemporaryDirectory() as slots,
        serving(args.llama_server, path, args.threads, peer.SLOTS, flags + slots) as client,
    ):
        for job in jobs:
            for form in peer.forms(job):
                if args.form in (None, form):
                    peer.run(client, job, form, args.data, args.results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", choices=["ours", "peer", "table"])
    parser.add_argument("--data", help="the folder that holds jobs/, gsm8k/ and bfcl/")
    parser.add_argument("--results", default="benchmarks/results/jobs")
    parser.add_argument("--jobs", nargs="+", choices=[job.folder for job in JOBS])
    parser.add_argument("--rows", nargs=2, type=int, help="from and to, for our side: to tune on")
    parser.add_argument("--form", help="only this one of the peer's forms")
    parser.add_argument("--llama-server", default="llama-server", help="a native build")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    by_name = {job.folder: job for job in JOBS}
    jobs = [by_name[name] for name in args.jobs or by_name]
    if args.side == "table":
        print(*table.lines(args.results), sep="\n")
    elif not args.data:
        parser.error("--data is needed")
    elif args.side == "peer":
        run_peer(jobs, args)
    else:
        run_ours(jobs, args)


if __name__ == "__main__":
    main()
