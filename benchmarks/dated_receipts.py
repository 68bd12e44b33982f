"""Writes SROIE rows again with the receipt's date as a `date`, so that it has to be converted.

python -m benchmarks.dated_receipts sroie.jsonl sroie-dated.jsonl
"""

import json
import re
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path

# The receipts are Malaysian, so the day comes first wherever it can.
FORMS = ["%d %m %Y", "%d %m %y", "%d %b %Y", "%d %b %y", "%Y %m %d", "%m %d %Y", "%b %d %Y"]
FORMS += ["%d%m%Y", "%Y%m%d"]


def iso(printed):
    for form in FORMS:
        with suppress(ValueError):
            day = datetime.strptime(" ".join(re.findall(r"\w+", printed)), form).date()
            if day.year > 2000:
                return day.isoformat()
    raise ValueError(f"{printed} is in no known form")


def dated(row):
    row["expected"]["date"] = iso(row["expected"]["date"])
    row["schema"]["properties"]["date"] = {
        "type": "string",
        "format": "date",
        "description": "Date of the receipt",
    }
    return {key: row[key] for key in ("id", "prompt", "schema", "expected", "text")}


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    rows = map(json.loads, source.read_bytes().splitlines()[:150])
    target.write_text("".join(f"{json.dumps(dated(row))}\n" for row in rows), "utf-8")
