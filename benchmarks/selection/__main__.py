"""Samples tuning rows and replays rules on them, or lets the peer vote on the reported rows."""

import argparse
import asyncio
from pathlib import Path

from benchmarks.jobs import catalogue
from benchmarks.jobs.peer import SLOTS, records_of
from benchmarks.llama_server import serving
from benchmarks.selection import JOBS, candidates, peer, rules
from draftcast import Generator
from draftcast.engines.embedded.models.resolve import resolve
from draftcast.evals.tasks import load_problems
from draftcast.journal import Journal
from draftcast.loader import DEFAULT_MODEL


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["sample", "rules", "peer"])
    parser.add_argument("job", nargs="?", choices=JOBS)
    parser.add_argument("--data", help="the folder that holds jobs/ and gsm8k/")
    parser.add_argument("--results", type=Path, default=Path("benchmarks/results"))
    parser.add_argument("--rows", nargs=2, type=int, help="from and to, for `sample`")
    parser.add_argument("--votes", type=int, default=5, help="the peer's")
    parser.add_argument("--llama-server", default="llama-server", help="a native build")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    folder = args.results / "selection"
    if args.step == "rules":
        entries = {name: Journal(folder / f"{name}.jsonl").entries() for name in JOBS}
        by_job = {name: [entry["candidates"] for entry in own] for name, own in entries.items()}
        print(*rules.lines(by_job), sep="\n")
        return
    if not (args.job and args.data) or (args.step == "sample" and not args.rows):
        parser.error("a job and --data are needed, and for `sample` also --rows")
    job = next(job for job in catalogue.JOBS if job.folder == args.job)
    problems = load_problems(job.task, Path(args.data, job.file), None)
    folder.mkdir(exist_ok=True)
    if args.step == "sample":
        journal = Journal(folder / f"{job.name}.jsonl")
        with Generator(threads=args.threads) as generator:
            asyncio.run(candidates.sample(generator, problems, range(*args.rows), journal))
        return
    greedy = records_of(job, args.results / "jobs")["reasoning"]
    path, flags = resolve(DEFAULT_MODEL), "-c 16384 --no-kv-unified"
    with serving(args.llama_server, path, args.threads, SLOTS, flags) as client:
        peer.vote(client, problems, greedy, args.votes, Journal(folder / f"peer-{job.name}.jsonl"))


if __name__ == "__main__":
    main()
