"""The jobs, their rows, and the examples that both sides get."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

FIRST_EXAMPLE = 150  # Earlier rows are for reporting and for tuning.


@dataclass(frozen=True)
class Job:
    name: str
    file: str
    rows: int
    task: str = "own"
    examples: int = 0  # At most, for each output type.

    @property
    def folder(self):
        return self.name + "+examples" * bool(self.examples)

    def example_rows(self, data):
        seen = Counter()
        for line in Path(data, self.file).read_bytes().splitlines()[FIRST_EXAMPLE:]:
            row = json.loads(line) if self.examples else {}
            seen[kind := type_of(row)] += 1
            if seen[kind] <= self.examples:
                yield row


def type_of(row):
    return json.dumps(row.get("schema") or row.get("choices"))


def _own(name, rows, examples=0):
    return [Job(name, f"jobs/{name}.jsonl", rows, examples=n) for n in sorted({0, examples})]


def _bfcl(name, file, task):
    return Job(f"bfcl-{name}", f"bfcl/BFCL_v4_{file}.json", 30, f"bfcl-{task}")


JOBS = [
    *_own("restaurants8k", 60, 24),
    *_own("snips", 60, 24),
    *_own("xsid", 60, 24),
    *_own("sroie", 40, 4),
    *_own("clinc_domain", 60, 150),
    *_own("banking77", 60, 150),
    *_own("bbh", 60),
    *_own("tatqa", 40),
    Job("gsm8k", "gsm8k/test.jsonl", 60, "gsm8k"),
    _bfcl("simple", "simple_python", "multiple"),  # As tools, so the model is free to reply.
    *(_bfcl(name, name, name) for name in ("multiple", "parallel", "irrelevance")),
]
