"""Fuzz one parser. A finding is an error that is not ours, a crash, or work past the caps."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from tests.fuzz.targets import TARGETS
from tests.fuzz.trial import Trial

SCALE = 50_000


def cases(target, seed, minutes, trial):
    """Each case has its own seed, so that none depends on how many came before."""
    number, checked_at = 0, 0.0
    while True:
        if time.monotonic() > checked_at + 1:
            checked_at = time.monotonic()
            if trial.seconds() + time.process_time() > 60 * minutes:
                return
        yield number, target.make(Random(f"{seed} {number}"), SCALE)
        number += 1


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--minutes", type=float, default=1, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(tempfile.gettempdir(), "draftcast-fuzz"))
    parser.add_argument("--replay", type=Path, help="run only this saved input")
    given = parser.parse_args()
    target, counts, found = TARGETS[given.target], Counter(), set()
    given.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(target.run, Path(folder))
        try:
            if given.replay:
                outcome = trial.run(given.replay.read_bytes())
                print(*outcome, sep="\n")
                return outcome.kind == "finding"
            for number, data in cases(target, given.seed, given.minutes, trial):
                outcome = trial.run(data)
                counts[outcome.kind] += 1
                if outcome.kind == "finding" and outcome.name not in found:
                    found.add(outcome.name)
                    path = given.out / f"{given.target}-{given.seed}-{number}.input"
                    path.write_bytes(data)
                    path.with_suffix(".txt").write_text(
                        f"{outcome.name}\n{outcome.detail}", "utf-8"
                    )
                    print(f"{path}: {outcome.name}", flush=True)
            minutes = (trial.seconds() + time.process_time()) / 60
        finally:
            trial.stop()
    print(
        f"{given.target}: {counts.total():,} cases in {minutes:.1f} CPU minutes. "
        f"{counts['accepted']:,} accepted, {counts['refused']:,} refused, "
        f"{counts['finding']:,} findings, {len(found)} distinct."
    )
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
