"""What each feature costs besides the model, on a small and a large input, by each way in.

The model is a stand-in on loopback that answers at once. Every answer is checked.

python -m benchmarks.features [NAME ...]
"""

import csv
import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
import openpyxl

from draftcast import Generator
from tests.conftest import record
from tests.serving import chunks, serving, stand_in

ORDER = record(buyer="string", town="string", total="number")
ORDERED = {"buyer": "Ines Roth", "town": "Graz", "total": 12.5}
# To draftcast's own questions.
ANSWERS = ("direct", "extract", "copy", "yes")


@dataclass
class Call:
    prompt: str
    schema: dict
    value: dict
    examples: list = field(default_factory=list)


def order(number):
    return f"Order {number}: Ines Roth of Graz pays 12.50 for a lamp."


def fields(count):
    value = {f"part_{n}": f"P-{n}" for n in range(count)}
    text = "\n".join(f"{name}: {code}" for name, code in value.items())
    return Call(text, record(**dict.fromkeys(value, "string")), value)


def labels(count):
    names = [f"fault in unit {n}" for n in range(count)]
    return Call("Unit 3 has a fault.", record(label={"enum": names}), {"label": names[3]})


def examples(count):
    return Call(order("A"), ORDER, ORDERED, [(order(n), ORDERED) for n in range(count)])


def sources(count):
    items = [{"part": f"P-{n}", "price": n + 0.5} for n in range(count)]
    text = "\n".join(f"{item['part']} costs {item['price']:.2f}" for item in items)
    item = record(part="string", price="number")
    return Call(text, record(items={"type": "array", "items": item}), {"items": items})


def characters(count):
    filler = (f"Clause {n} was agreed on 3 May 2021, at 40.25 a day." for n in range(count // 52))
    return Call("\n".join([*filler, order("A")]), ORDER, ORDERED)


CALLS = {
    fields: (3, 300),
    labels: (10, 500),
    examples: (10, 2000),
    sources: (10, 1000),
    characters: (1000, 400_000),
}


def replying(value):
    def respond(body):
        asked = body.get("structured_outputs", {})
        if "choice" in asked:
            return chunks(next(word for word in ANSWERS if word in asked["choice"]), logprob=-0.01)
        return chunks(*re.findall(r"\w+|\W+", json.dumps(value)), logprob=-0.01)

    return stand_in(respond, "vllm")


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return f"{time.perf_counter() - start:.2f}"


def command(*arguments, text=""):
    words = [sys.executable, "-m", "draftcast", *map(str, arguments), "--quiet"]
    return subprocess.run(words, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout


def time_call(call, folder):
    """The server comes last and shares the library's caches, so its time is for a later call."""
    schema, solved = folder / "schema.json", folder / "examples.jsonl"
    schema.write_text(json.dumps(call.schema))
    rows = ({"prompt": prompt, "expected": value} for prompt, value in call.examples)
    solved.write_text("".join(json.dumps(row) + "\n" for row in rows))
    options = {"max_tokens": 30_000} | ({"examples": solved} if call.examples else {})
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]

    def by_library():
        assert generator.generate(call.prompt, call.schema, **options).value == call.value

    def by_command():
        asked = "generate", "--schema", schema, "--base-url", model.url, *flags
        assert json.loads(command(*asked, text=call.prompt)) == call.value

    def by_server():
        form = {"type": "json_schema", "json_schema": {"name": "-", "schema": call.schema}}
        body = {"messages": [{"role": "user", "content": call.prompt}], "response_format": form}
        reply = client.post(f"{url}/chat/completions", json=body).raise_for_status().json()
        assert json.loads(reply["choices"][0]["message"]["content"]) == call.value

    with (
        replying(call.value) as model,
        Generator(base_url=model.url) as generator,
        serving(generator, options) as url,
        httpx2.Client(timeout=600) as client,
    ):
        return list(map(timed, (by_library, by_library, by_command, by_server)))


def time_table(count, folder):
    table, results, schema = (folder / f"{count}{end}" for end in (".xlsx", "-out.xlsx", ".json"))
    schema.write_text(json.dumps(ORDER))
    book = openpyxl.Workbook()
    for row in [["prompt"], *([order(n)] for n in range(count))]:
        book.active.append(row)
    book.save(table)
    with (labelled := table.with_suffix(".csv")).open("w", newline="") as file:
        rows = ([order(n), *ORDERED.values()] for n in range(count))
        csv.writer(file).writerows([["prompt", *ORDERED], *rows])
    with replying(ORDERED) as model:
        shared = "--schema", schema, "--base-url", model.url
        batch = "batch", table, "-o", results, *shared
        tune = "tune", labelled, "-o", table.with_suffix(".toml"), *shared
        times = [timed(command, *words) for words in (batch, batch, ("review", results), tune)]
    assert [cell.value for cell in openpyxl.load_workbook(results).active["C"]][1:] == [
        ORDERED["buyer"]
    ] * count
    return times


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main(*names):
    with tempfile.TemporaryDirectory() as name:
        time_call(fields(1), Path(name))  # Starts the worker processes.
        show("Input", "Library", "Again", "Command", "Server, again")
        for make, sizes in CALLS.items():
            for size in sizes if not names or make.__name__ in names else ():
                show(f"{size:,} {make.__name__}", *time_call(make(size), Path(name)))
        show("Rows", "`batch`", "Again", "`review`", "`tune`")
        for size in (20, 2000) if not names or "rows" in names else ():
            show(f"{size:,}", *time_table(size, Path(name)))


if __name__ == "__main__":
    main(*sys.argv[1:])
