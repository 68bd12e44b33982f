"""The cache of a model with recurrent layers, whose state cannot go back.

A checkpoint is an idle sequence, forked where a later prompt or a rewind may want to go on. It
takes no memory of its own: each sequence has a state anyway, and a fork shares its cells.
"""

import time
from collections.abc import Iterable

from draftcast.engines.embedded.cache import Owner, PrefixCache, Slot, common_prefix, worth
from draftcast.engines.embedded.runtime import Runtime

# Tokens that a checkpoint must save: for other prompts, and for the rewinds of its own job.
_PROMPT_GAP, _TRAIL_GAP = 16, 4
_LONGEST_TRAIL = 8


class CheckpointCache(PrefixCache):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        # For each busy slot: the lengths at which it is yet to leave a checkpoint for other
        # prompts, that of its last such checkpoint, and those that follow its output, oldest first.
        self._stops: dict[Slot, set[int]] = {}
        self._bases: dict[Slot, int] = {}
        self._trails: dict[Slot, list[Slot]] = {}

    def has_seat(self, *, is_follow_up: bool) -> bool:
        """Fewer run at once, so that each has sequences to spare for its checkpoints."""
        if is_follow_up:
            return sum(slot.busy for slot in self.slots) < max(1, len(self.slots) // 2)
        return sum(slot.held for slot in self.slots) < max(1, len(self.slots) // 4)

    def reusable(self, slot: Slot, tokens: list[int], owner: Owner) -> int:
        shared = super().reusable(slot, tokens, owner)
        return shared if shared == len(slot.tokens) else 0

    def acquire(self, source: Slot, shared: int, owner: Owner) -> Slot:
        slot = source
        if source.busy or source.is_checkpoint or shared < len(source.tokens):
            slot = self._spare(but=source) or source
        self._fill(slot, source, shared)
        slot.owner, slot.busy, slot.held_until, slot.is_checkpoint = owner, True, 0.0, False
        self._stops[slot], self._bases[slot], self._trails[slot] = set(), shared, []
        self._touch(slot)
        return slot

    def expect(self, slot: Slot, prompt: list[int], forks: Iterable[int]) -> None:
        """Other prompts may part from this one at `forks`, or where cached ones already do."""
        others = (other for other in self.slots if other is not slot)
        parting = max(
            (slot.owner.may_share(o.owner, common_prefix(o.tokens, prompt[:-1])) for o in others),
            default=0,
        )
        for stop in [*forks, parting]:
            self._add_stop(slot, stop)

    def will_offer(self, slot: Slot, common: int, shared: int, owner: Owner) -> bool:
        self._add_stop(slot, common)
        stops = (stop for stop in self._stops[slot] if shared < stop <= common)
        return any(owner.may_share(slot.owner, stop) == stop for stop in stops)

    def release(self, slot: Slot, hold: float = 0.0) -> None:
        """The trail serves a follow-up that comes at once, and is the first thing to give way."""
        super().release(slot, hold)
        for checkpoint in self._trails.pop(slot):
            checkpoint.released_at = 0.0
        del self._stops[slot], self._bases[slot]
        self._touch(slot)

    def align(self, slot: Slot, tokens: list[int], settled: int) -> int:
        if self.reusable(slot, tokens, slot.owner) < len(slot.tokens):
            self._go_back(slot, tokens)
        length, last = len(slot.tokens), len(tokens) - 1
        stops, trail = self._stops[slot], self._trails[slot]
        if length in stops:
            stops.remove(length)
            if self._leave(slot, self._spare()):
                self._bases[slot] = length
        newest = max([self._bases[slot], *(len(checkpoint.tokens) for checkpoint in trail)])
        # What is only a look ahead will be taken back.
        if last <= settled and last - newest >= _TRAIL_GAP:
            if length < last:
                return min([last, *stops])
            self._extend_trail(slot)
        return min([len(tokens), *stops])

    def trim(self, slot: Slot, length: int) -> None:
        if length < len(slot.tokens):
            super().trim(slot, 0)
            for trail in self._trails.values():
                if slot in trail:
                    trail.remove(slot)

    def _add_stop(self, slot: Slot, stop: int) -> None:
        near = (n for n in (self._bases[slot], *self._stops[slot]) if 0 <= stop - n < _PROMPT_GAP)
        if stop >= len(slot.tokens) and next(near, None) is None:
            self._stops[slot].add(stop)

    def _go_back(self, slot: Slot, tokens: list[int]) -> None:
        source, shared = self.best(tokens, slot.owner)
        self.trim(slot, 0)
        self._fill(slot, source, shared)
        self._bases[slot] = min(self._bases[slot], shared)
        for checkpoint in [c for c in self._trails[slot] if len(c.tokens) > shared]:
            self.trim(checkpoint, 0)

    def _extend_trail(self, slot: Slot) -> None:
        """A full trail is thinned where that costs least, so its gaps widen with their age."""
        trail = self._trails[slot]
        share = len(self.slots) * 3 // 4 // len(self._trails) - 1
        spare = self._spare()
        is_full = len(trail) >= min(share, _LONGEST_TRAIL)
        if trail and (is_full or not spare or spare.held or self._is_trailing(spare)):
            now = len(slot.tokens)
            lengths = [self._bases[slot], *(len(checkpoint.tokens) for checkpoint in trail), now]
            # Without a checkpoint, a rewind to just short of the next reads this gap again.
            gaps = zip(lengths, lengths[2:], strict=False)
            losses = [(after - before) / (now - after + _TRAIL_GAP) ** 2 for before, after in gaps]
            spare = trail[losses.index(min(losses))]
        if spare and self._leave(slot, spare):
            trail.append(spare)

    def _leave(self, slot: Slot, spare: Slot | None) -> bool:
        if not spare or spare.held:
            return False
        self._fill(spare, slot, len(slot.tokens))
        spare.owner, spare.is_checkpoint = slot.owner, True
        spare.released_at = time.monotonic()
        self._touch(slot)
        return True

    def _spare(self, but: Slot | None = None) -> Slot | None:
        idle = (slot for slot in self.slots if not slot.busy and slot is not but)
        return min(idle, key=lambda s: (s.held, self._is_trailing(s), worth(s)), default=None)

    def _is_trailing(self, slot: Slot) -> bool:
        return any(slot in trail for trail in self._trails.values())

    def _touch(self, slot: Slot) -> None:
        """The checkpoints that it rests on are in use too, and the earlier serve more prompts."""
        for other in sorted(self.slots, key=lambda other: -len(other.cells)):
            size = len(other.cells)
            is_kept = other.is_checkpoint and other.released_at and size
            if is_kept and slot.cells[size - 1 : size] == other.cells[-1:]:
                other.released_at = time.monotonic()
