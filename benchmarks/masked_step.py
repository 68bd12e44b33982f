"""Milliseconds for one masked step, at the widest vocabulary in use.

python -m benchmarks.masked_step
"""

import timeit
from functools import partial

import numpy as np

from draftcast.engines.embedded.decoding.step import Step
from draftcast.engines.embedded.vocabulary import Vocabulary

WIDTH = 262_144


def main():
    random = np.random.default_rng(0)
    words = Vocabulary([b"x"] * WIDTH, frozenset(), (0,), list, "")
    logits = random.normal(0, 3, WIDTH).astype(np.float32)
    logits[7] = 25
    for name, share in {"in a string": 0.98, "in the layout": 0.0001}.items():
        allowed = random.random(WIDTH) < share
        allowed[7] = True
        times = timeit.repeat(partial(Step, logits, allowed, words), number=20, repeat=15)
        print(f"{name}: {min(times) / 20 * 1000:.2f} ms")


if __name__ == "__main__":
    main()
