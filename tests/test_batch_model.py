"""Seeded sequences of kills, edits, retries and engine faults, against a model of the output."""

import csv
import itertools
import os
import random
from contextlib import nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from draftcast import EngineError, OutputError, Result
from draftcast.batch import Batch, Source
from draftcast.engines.protocol import Profile
from draftcast.journal import Journal, encode_line
from tests.conftest import json_lines


class Killed(BaseException):
    pass


class World:
    """Stands for the generator and the disk. No two answers are alike, so one made twice shows."""

    drafter = projector = SimpleNamespace(profile=Profile("m", "m", "m"))

    def __init__(self, monkeypatch):
        self.serial = itertools.count()
        self.stored = {}  # By text and k: the good value whose record reached the disk.
        self.hard, self.asked = set(), []
        self.calls_left = self.steps_left = -1
        append = Journal.append

        def append_or_die(journal, record):
            if self.is_killed():
                append(journal, record)
                os.truncate(
                    journal.path, journal.path.stat().st_size - len(encode_line(record)) // 2
                )
                raise Killed
            if "value" in record:
                key = record["input"]["prompt"], record["made"].get("k", 1)
                assert self.stored.setdefault(key, record["value"]) == record["value"]
            return append(journal, record)

        monkeypatch.setattr(Journal, "append", append_or_die)
        monkeypatch.setattr(os, "fsync", lambda _: None)
        for name in ("replace", "unlink"):
            monkeypatch.setattr(Path, name, self.mortal(getattr(Path, name)))

    def is_killed(self):
        self.steps_left -= 1
        return self.steps_left == -1

    def mortal(self, step):
        def run(path, *arguments, **options):
            if path.suffix != ".lock" and self.is_killed():
                raise Killed
            return step(path, *arguments, **options)

        return run

    async def acheck(self, *_, **options):
        pass

    async def agenerate(self, prompt, _, **options):
        if self.calls_left == 0:
            raise EngineError("Dead.")
        self.calls_left -= 1
        self.asked.append(prompt)
        if prompt in self.hard:
            raise OutputError("Too hard.")
        text = f"{prompt} {next(self.serial)}"
        return Result(text=text, value=text)


def edit(texts, chance, fresh):
    place = chance.randrange(len(texts))
    match chance.choice(["append", "insert", "correct", "delete", "shuffle"]):
        case "append":
            texts.append(next(fresh))
        case "insert":
            texts.insert(place, next(fresh))
        case "correct":
            texts[place] = next(fresh)
        case "delete" if len(texts) > 1:
            del texts[place]
        case "shuffle":
            chance.shuffle(texts)


def spreadsheet(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [(row["prompt"], row.get("value") or None) for row in csv.DictReader(file)]


@pytest.mark.parametrize("seed", range(20))
def test_no_good_record_is_lost_replaced_or_made_twice(tmp_path, monkeypatch, seed):
    chance, world = random.Random(seed), World(monkeypatch)
    fresh = (f"t{n}" for n in itertools.count())
    texts, output = list(itertools.islice(fresh, 5)), tmp_path / "out.csv"
    k, shown, failed = 1, None, set()
    for _ in range(25):
        if chance.random() < 0.4:
            edit(texts, chance, fresh)
        is_retry = chance.random() < 0.35
        if seed % 2 and chance.random() < 0.2:
            k, failed, is_retry = 3 - k, set(), False
            fault = None
        else:
            fault = chance.choice([None, "kill", "kill", "engine"])
        (tmp_path / "in.csv").write_text("\n".join(["prompt", *texts]))
        world.hard, world.asked = {text for text in texts if chance.random() < 0.3}, []
        world.steps_left = chance.randrange(14) if fault == "kill" else -1
        world.calls_left = chance.randrange(3) if fault == "engine" else -1
        job = Batch(Source(tmp_path / "in.csv"), output, None, {"k": k}, 2, is_retry)
        before, tally = dict(world.stored), None
        with suppress(*{"kill": [Killed], "engine": [EngineError]}.get(fault, [])):
            tally = job.run(lambda: nullcontext(world), lambda _: None)

        assert not any((text, k) in before for text in world.asked)
        assert is_retry or not failed & set(world.asked)
        wanted = [(text, world.stored.get((text, k))) for text in texts]
        if tally:
            records = json_lines(job.records_path)
            assert [(r["input"]["prompt"], r.get("value")) for r in records] == wanted
            assert [r["row"] for r in records] == list(range(1, len(texts) + 1))
            assert spreadsheet(output) == wanted
            failed = {text for text, value in wanted if value is None}
            assert tally.failed == len(failed)
            assert not is_retry or failed <= world.hard
        elif shown:
            assert spreadsheet(output) in (shown, wanted)
        shown = spreadsheet(output) if output.exists() else None
        files = (Journal(path).entries() for path in (job.records_path, job.spare_path))
        assert set(world.stored.values()) <= {r.get("value") for r in itertools.chain(*files)}
