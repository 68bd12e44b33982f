"""What a model that cannot go back reads again, against one that can."""

import json

import pytest

from draftcast import Choice
from draftcast.engines.protocol import Unsalted
from tests.conftest import kinds, record
from tests.toy import noise, running, says, turns

RULES = "Follow the rules. " * 50
ROWS = [f"{n} is the number of this row, which says little else. " * 2 for n in range(20)]
NUMBERS = [1000 + n for n in range(12)]
PRICES = record(**{f"p{n}": "integer" for n in range(12)})
TEXT = " ".join(f"{number:,}" for number in NUMBERS)
# Each value is in a spelling that the mask forbids, so it is read ahead and written again.
SLOPPY = says(
    *(
        json.dumps({f"p{n}": x if n < mended else f"{x:,}" for n, x in enumerate(NUMBERS)})
        for mended in range(len(NUMBERS) + 1)
    )
)
SUMS = [f"Step {n} of the work gives 17 * 23 = {{}} in all. " for n in range(6)]
SLIPS = says(
    *(
        "".join(line.format(391 if n < right else 381) for n, line in enumerate(SUMS))
        for right in range(len(SUMS) + 1)
    )
)
WORKER = turns("It is a.", "a")
DIRECT = {"method": "constrained"}
DCCD = {"method": "dccd", "system": RULES}
LABELS = Choice(*(f"kind {n}" for n in range(8)))

WORKLOADS = {
    "mending": (SLOPPY, lambda g: [g.generate(TEXT, PRICES, **DIRECT)]),
    "mending in a batch": (
        SLOPPY,
        lambda g: g.batch([f"{n}: {TEXT}" for n in range(10)], PRICES, **DIRECT),
    ),
    "8 rows": (says("a"), lambda g: g.batch(ROWS[:8], Choice("a"), system=RULES, **DIRECT)),
    "20 drafted rows": (WORKER, lambda g: g.batch(ROWS, Choice("a"), **DCCD)),
    "rows in turn": (WORKER, lambda g: [g.generate(row, Choice("a"), **DCCD) for row in ROWS[:3]]),
    "strangers in turn": (
        says("a"),
        lambda g: [g.generate(row, system=RULES, cache_salt=Unsalted()) for row in ROWS[:3]],
    ),
    "k=5": (
        noise(),
        lambda g: [
            g.generate(RULES, LABELS, k=5, select="mass", draft_tokens=20, seed=1, mend=False)
        ],
    ),
    "one document, two types": (
        says("a"),
        lambda g: [g.generate(RULES * 3, Choice("a", other), **DIRECT) for other in "bc"],
    ),
    "calculator": (turns(SLIPS, "391"), lambda g: [g.generate("17 x 23?", int, method="dccd")]),
}


def test_the_workloads_do_rewind():
    for name, kind, count in [("mending", "respelled", 12), ("calculator", "calculated", 6)]:
        model, work = WORKLOADS[name]
        with running(model) as generator:
            assert kinds(work(generator)[0]) == [kind] * count


def run(name, can_trim, **settings):
    model, work = WORKLOADS[name]
    # At this cost no token is guessed, so all that is read is needed.
    settings = {"sequences": 32, "context": 8192, "token_cost": 1} | settings
    with running(model, can_trim=can_trim, **settings) as generator:
        results = [(result.draft, result.text, result.tax) for result in work(generator)]
        return results, generator.runtime.tokens_read


@pytest.mark.parametrize("name", WORKLOADS)
def test_rewinds_and_shared_prefixes_cost_little_more_than_on_a_plain_model(name):
    (expected, plain), (found, hybrid) = run(name, True), run(name, False)
    assert found == expected
    assert hybrid <= 1.5 * plain


@pytest.mark.parametrize(
    "settings", [{"sequences": 2}, {"context": 1400}, {"mixes": False}], ids=str
)
def test_with_no_room_for_checkpoints_the_answers_are_the_same(settings):
    assert run("k=5", False, **settings)[0] == run("k=5", True)[0]
