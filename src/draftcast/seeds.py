"""How several samples for one prompt are made to differ."""

import random

DIVERSE_TEMPERATURE = 0.6


def derive_seed(seed: int, index: int) -> int:
    """Not seed + index: calls with neighbouring seeds would share samples."""
    return random.Random(f"{seed} {index}").getrandbits(31)
