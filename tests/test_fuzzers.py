"""A few seeded cases of each fuzzer, at a scale that takes no time."""

import os
import re
from collections import Counter
from random import Random

import pytest

from draftcast import DraftcastError, InputError
from tests.fuzz.targets import TARGETS
from tests.fuzz.trial import Trial


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TARGETS)
def test_random_input_is_used_or_refused(name, tmp_path):
    target, outcomes = TARGETS[name], Counter()
    for seed in range(30):
        try:
            list(target.run(target.make(Random(seed), 20), tmp_path))
            outcomes["used"] += 1
        except DraftcastError:
            outcomes["refused"] += 1
    assert outcomes["used"] >= 5


def faulty(data, folder):
    yield "begin"
    if data == b"crash":
        os._exit(1)
    if data == b"spin":
        re.fullmatch("(a*)*b", "a" * 60)
    raise {b"ours": InputError("no")}[data]


def test_the_fuzzer_notices_each_kind_of_finding_and_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr("tests.fuzz.trial.MAX_SECONDS", 0.2)
    trial = Trial(faulty, tmp_path)
    try:
        crash, other, ours, spin = map(trial.run, [b"crash", b"other", b"ours", b"spin"])
    finally:
        trial.stop()
    assert crash.name == "A crash after 'begin'"
    assert spin.name == "More than 0.2 s of CPU time after 'begin'"
    assert other.name.startswith("KeyError at test_fuzzers.py")
    assert ours.kind == "refused"
