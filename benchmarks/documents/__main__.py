"""Runs one side on a job, from where it stopped, or prints the figures."""

import argparse
import time
from pathlib import Path

from benchmarks.documents import table
from benchmarks.documents.jobs import CONTEXT, JOBS
from draftcast import Generator, OutputError
from draftcast.journal import Journal


def ours(args, asked):
    with Generator(threads=args.threads, context=CONTEXT) as generator:
        for row, (prompt, schema, expected) in asked:
            started = time.process_time()
            try:
                record = generator.generate(prompt, schema).to_dict()
            except OutputError as error:
                record = {"value": None, "error": str(error), "text": error.text}
            seconds, text = time.process_time() - started, prompt[1].text
            sources = [s for s in record.get("sources", {}).values() if s and "file" in s]
            (read,) = record.get("read", [{"passages": []}])
            kept = ("value", "error", "draft", "review", "row_confidence", "usage", "interventions")
            yield {name: record[name] for name in kept if name in record} | {
                "row": row,
                "expected": expected,
                "cpu_seconds": round(seconds, 1),
                "share_read": round(sum(len(p["quote"]) for p in read["passages"]) / len(text), 2),
                "sources": len(sources),
                "false_quotes": sum(text[s["start"] : s["end"]] != s["quote"] for s in sources),
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", choices=["ours", "peer", "table"])
    parser.add_argument("job", nargs="?", choices=JOBS, default="contracts")
    parser.add_argument("--data", help="the folder that holds jobs/")
    parser.add_argument("--results", default="benchmarks/results/documents")
    parser.add_argument("--rows", nargs=2, type=int, help="from and to: to tune on")
    parser.add_argument("--llama-server", default="llama-server", help="a native build")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    if args.side == "table":
        print(*table.lines(args.results), sep="\n")
        return
    Path(args.results).mkdir(parents=True, exist_ok=True)
    journal = Journal(Path(args.results, f"{args.job}-{args.side}.jsonl"))
    (make, count), done = JOBS[args.job], {record["row"] for record in journal.entries()}
    asked = ((row, make(args.data, row)) for row in range(*args.rows or [count]) if row not in done)
    if args.side == "peer":
        from benchmarks.documents.peer import answers
    for record in (answers if args.side == "peer" else ours)(args, asked):
        journal.append(record)


if __name__ == "__main__":
    main()
