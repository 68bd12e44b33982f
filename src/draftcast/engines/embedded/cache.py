"""Book-keeping for the runtime's cache: which sequence holds which tokens, and what they share."""

import itertools
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from draftcast.engines.embedded.runtime import Runtime
from draftcast.engines.protocol import Salt, Unsalted

_LATELY = 256  # Jobs.


@dataclass(frozen=True)
class Owner:
    """Whose prompt it is. A hit shows in the counts and in the time, so a stranger who could
    match part of a message could read it, one guessed token after another.
    """

    salt: Salt = None
    message_ends: frozenset[int] = frozenset()  # In tokens; only an unsalted prompt needs them.

    def may_share(self, other: "Owner", common: int) -> int:
        """How many of the tokens that their prompts have in common."""
        if self.salt == other.salt:
            return common
        if not (isinstance(self.salt, Unsalted) and isinstance(other.salt, Unsalted)):
            return 0
        ends = self.message_ends & other.message_ends
        return max((end for end in ends if end <= common), default=0)


@dataclass(eq=False)
class Slot:
    """One sequence of the runtime. It keeps its tokens after its job ends, for later prompts."""

    sequence: int
    tokens: list[int] = field(default_factory=list)
    cells: list[int] = field(default_factory=list)  # One id a token; forks share ids.
    owner: Owner = field(default_factory=Owner)
    busy: bool = False
    is_checkpoint: bool = False  # If so, a job goes on from a fork of it.
    released_at: float = 0.0
    held_until: float = 0.0
    # Its first `proven` tokens have served several prompts. `turn` counts the jobs before its last.
    proven: int = 0
    turn: int = 0

    @property
    def held(self) -> bool:
        return self.busy or time.monotonic() < self.held_until


def common_prefix(a: list[int], b: list[int]) -> int:
    size = min(len(a), len(b))
    if a[:size] == b[:size]:
        return size
    # Slices compare at C speed, and this runs for every slot while a job waits.
    return bisect_left(range(size), True, key=lambda end: a[: end + 1] != b[: end + 1])


class PrefixCache:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._users: Counter[int] = Counter()
        self._cell_ids = itertools.count()
        self._turn = 0
        self.slots = [Slot(sequence) for sequence in range(runtime.sequences)]

    @property
    def free(self) -> int:
        return self._runtime.context - len(self._users)

    def has_seat(self, *, is_follow_up: bool) -> bool:
        """Half of the slots are left for finished drafts and the projections that follow them."""
        return sum(slot.busy for slot in self.slots) < len(self.slots) // (1 if is_follow_up else 2)

    def reusable(self, slot: Slot, tokens: list[int], owner: Owner) -> int:
        """How many of `tokens` need no reading. The last always does, for its logits."""
        common = min(common_prefix(slot.tokens, tokens), len(tokens) - 1)
        return owner.may_share(slot.owner, common)

    def best(self, tokens: list[int], owner: Owner) -> tuple[Slot, int]:
        matches = ((slot, self.reusable(slot, tokens, owner)) for slot in self.slots)
        return max(matches, key=lambda match: (match[1], not match[0].busy, -len(match[0].tokens)))

    def room(self, source: Slot, shared: int) -> int:
        """Cells that could be freed while held slots and this prefix stay."""
        kept = set(source.cells[:shared]).union(*(s.cells for s in self.slots if s.held))
        return self._runtime.context - len(kept)

    def acquire(self, source: Slot, shared: int, owner: Owner) -> Slot:
        """A slot holding the first `shared` tokens of `source`. One must be idle."""
        if not source.busy and shared == len(source.tokens):
            slot = source
        else:
            slot = min((s for s in self.slots if not s.busy), key=self._loss)
        self._fill(slot, source, shared)
        self._turn += 1
        slot.owner, slot.busy, slot.held_until = owner, True, 0.0
        slot.proven, slot.turn = shared, self._turn
        return slot

    def _loss(self, slot: Slot) -> tuple[bool, bool, float]:
        """A slot outlives younger ones by a turn for each token that no other holds.

        So a prompt that few rows need is not pushed out by the many rows' own short ends.
        """
        common = bisect_left(slot.cells, True, key=lambda cell: self._users[cell] == 1)
        return bool(slot.tokens), slot.held, slot.turn + len(slot.cells) - common

    def _fill(self, slot: Slot, source: Slot, shared: int) -> None:
        self.trim(slot, shared if slot is source else 0)
        if slot is not source and shared:
            self._runtime.fork(source.sequence, slot.sequence, shared)
            slot.tokens, slot.cells = source.tokens[:shared], source.cells[:shared]
            self._users.update(slot.cells)

    def expect(self, slot: Slot, prompt: list[int], forks: Iterable[int]) -> None:
        """Prepare for other prompts to part from this one. Here they can at any token."""

    def will_offer(self, slot: Slot, common: int, shared: int, owner: Owner) -> bool:
        """Whether a prompt with `common` tokens of this busy slot's can have more than `shared`."""
        return True

    def align(self, slot: Slot, tokens: list[int], settled: int) -> int:
        """Take the slot back to a prefix of `tokens`, and say how far the next pass may read.

        Those past the first `settled` are only a look ahead.
        """
        self.trim(slot, self.reusable(slot, tokens, slot.owner))
        return len(tokens)

    def release(self, slot: Slot, hold: float = 0.0) -> None:
        slot.busy = False
        slot.released_at = time.monotonic()
        slot.held_until = slot.released_at + hold

    def extend(self, slot: Slot, tokens: Sequence[int]) -> None:
        cells = list(itertools.islice(self._cell_ids, len(tokens)))
        slot.tokens += tokens
        slot.cells += cells
        self._users.update(cells)

    def trim(self, slot: Slot, length: int) -> None:
        if length >= len(slot.tokens):
            return
        self._runtime.trim(slot.sequence, length)
        for cell in slot.cells[length:]:
            self._users[cell] -= 1
            if not self._users[cell]:
                del self._users[cell]
        del slot.tokens[length:], slot.cells[length:]
        slot.proven = min(slot.proven, length)

    def make_room(self, cells: int) -> bool:
        """Empty idle slots, least useful first, until this many cells are free.

        What several prompts have lately used goes only after all that just one has.
        """
        if self.free >= cells:
            return True
        idle = sorted((slot for slot in self.slots if not slot.busy), key=worth)
        ends = [
            (slot, slot.proven * (self._turn - slot.turn < _LATELY))
            for slot in idle
            if not slot.held
        ]
        for slot, length in [*ends, *((slot, 0) for slot in idle)]:
            self.trim(slot, length)
            if self.free >= cells:
                return True
        return False


def worth(slot: Slot) -> tuple[bool, bool, float]:
    return bool(slot.tokens), slot.held, slot.released_at
