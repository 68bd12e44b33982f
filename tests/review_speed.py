"""Times a review page of invented bookings: `python -m tests.review_speed FOLDER [ROWS]`."""

import json
import random
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from draftcast.cli.review import review
from tests.reviewed import BROWSER, made_record, source, write_records

TEMPLATE = "Extract the booking from this message.\n\n{text}"
OCCASIONS = ["birthday", "anniversary", "business", *(f"occasion {n}" for n in range(147))]
STEPS = [
    ("Next row", "j", "j" * 20),
    ("Confirm", "Enter", ["Enter"] * 20),
    ("Typing", "e", "1234567890"),
    ("Search", "Escape", "/Lindqvist"),
]


def booking(row, chance):
    name = chance.choice(["Okafor", "Lindqvist", "Moreau", "Tanaka", "Novak", "Haddad"])
    people, hour, day = chance.randint(2, 8), chance.randint(5, 9), chance.randint(4, 20)
    text = (
        f"Hello! Could we have a table for {people} on {day} March at {hour}:30 pm? It is my "
        f"sister's birthday 🎂, and two more friends may join us. The name is {name}."
    )
    prompt = TEMPLATE.format(text=text)
    value = {
        "name": name,
        "people": people,
        "date": f"2031-03-{day:02}",
        "time": f"{hour + 12}:30",
        "occasion": "birthday",
    }
    quotes = [name, str(people), f"{day} March", f"{hour}:30 pm", "birthday"]
    confidence = {f"/{key}": chance.uniform(0.95, 1) for key in value}
    if chance.random() < 0.15:
        value["people"], quotes[1] = 2, "two"
        confidence["/people"] = chance.uniform(0.3, 0.8)
    rest = {label: chance.random() / 10_000 for label in OCCASIONS}
    return made_record(
        row,
        text,
        json.dumps(value),
        TEMPLATE,
        id=f"booking-{row}",
        draft=f"{name} asks for a table on {day} March. There are {value['people']} people.",
        confidence=confidence,
        row_confidence=min(confidence.values()),
        review=[name for name, share in confidence.items() if share < 0.9],
        sources={at: source(prompt, quote) for at, quote in zip(confidence, quotes, strict=True)},
        probabilities={"/occasion": rest | {"birthday": 0.96, "anniversary": 0.03}},
    )


def main(folder, rows):
    folder.mkdir(parents=True, exist_ok=True)
    chance, path = random.Random(0), folder / "bookings.html"
    write_records(
        records := folder / "bookings.jsonl", (booking(n + 1, chance) for n in range(rows))
    )
    start = time.process_time()
    review(records, path, quiet=True)
    print(f"Writing: {time.process_time() - start:.1f} s, {path.stat().st_size / 1e6:.1f} MB")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy():
            """The CPU time of the page's main thread, so that other work does not count."""
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

        page.goto(path.resolve().as_uri())
        page.wait_for_selector("h2")
        print(
            f"Opening: {busy():.1f} s, {page.evaluate('performance.now()') / 1000:.1f} s by clock"
        )
        for name, first, keys in STEPS:
            page.keyboard.press(first)
            before = busy()
            for key in keys:
                page.keyboard.press(key)
                after = busy()
            print(f"{name}: {(after - before) * 1000 / len(keys):.0f} ms a key")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 10_000)
