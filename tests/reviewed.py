"""Records to review, and the rows that a page holds."""

import base64
import gzip
import json
import re
import shutil

from draftcast.files import dump_json
from draftcast.journal import encode_line

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")


def made_record(row, text, value, template="{text}", **keys):
    """A batch's record. `value` is its JSON text, so that it keeps its digits."""
    head = {"version": 2, "key": f"key {row}", "made": {"constraint": "c"}, "row": row, "id": row}
    found = {} if value is None else {"value": json.loads(value), "text": value, "review": []}
    return head | found | {"input": {"text": text}, "template": template} | keys


def source(prompt, quote, **keys):
    start = prompt.index(quote)
    return {"start": start, "end": start + len(quote), "quote": quote} | keys


def write_records(path, records):
    path.write_bytes(b"".join(map(encode_line, records)))


def page_rows(path):
    packed = re.search(r'id="data"[^>]*>([^<]*)', path.read_text("utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))["rows"]


def saved(row, expected):
    """The line that the page saves for a confirmed row."""
    return dump_json(json.loads(row["labelled"]) | {"expected": expected}) + "\n"
