"""What a forward pass costs, and so how many tokens it should take."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

TILE = 4


class Guess(NamedTuple):
    token: int
    chance: float  # That it is right, and so are the guesses that it follows.


@dataclass(frozen=True)
class Batching:
    """Costs are in passes of one token.

    They are constants, not timings: a pass's size changes its rounding, and the same request
    should give the same output on a busy machine.
    """

    tokens: int  # The most in one pass.
    token_cost: float  # What each token after the first adds.
    tile_saving: float = 0.0  # What is saved on each whole `TILE` of tokens.
    # What each token adds for each other sequence, where they bring unequal numbers of tokens.
    uneven_cost: float = 0.0

    @property
    def mixes(self) -> bool:
        """If not, a prompt is read in passes of its own."""
        return not self.uneven_cost

    def cost(self, size: int) -> float:
        return 1 + self.token_cost * (size - 1) - self.tile_saving * (size // TILE)

    def best_size(self, jobs: int, least: int, wanted: int, chances: Sequence[float]) -> int:
        """How many to feed of the `wanted` tokens, and of the guesses that follow them.

        A token is worth what it costs to decode one plainly, which falls as more jobs share a
        pass; a guess is worth that times its chance.
        """
        price = min(self.cost(size) / size for size in range(1, jobs + 1))
        expected = list(accumulate([0] + [1] * wanted + list(chances)))

        def gain(size: int) -> float:
            uneven = self.uneven_cost * size * (jobs - 1) if size > wanted else 0
            return round(price * expected[size] - self.cost(size) - uneven, 9)

        return max(range(least, len(expected)), key=lambda size: (gain(size), -abs(size - wanted)))


# A CPU is saturated by 64 tokens, and a short pass keeps streams and Ctrl-C responsive.
CPU = Batching(64, 0.5)
GPU = Batching(512, 0.05)  # The cost is a cautious guess.
