"""Continuous batching: one thread feeds every running job through shared forward passes."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from draftcast.engines.embedded.cache import Owner, PrefixCache, Slot, common_prefix
from draftcast.engines.embedded.checkpoints import CheckpointCache
from draftcast.engines.embedded.passes import TILE, Guess
from draftcast.engines.embedded.runtime import Feed, Logits, Runtime
from draftcast.engines.embedded.saved_prefixes import SavedPrefixes
from draftcast.errors import EngineError

# A job is admitted with room for this many new tokens, not for its whole budget, which few use.
# If the cache fills all the same, the youngest job gives way and is read again later.
_HEADROOM = 256
# Seconds for which a finished draft is kept from newcomers, while its projection is on the way.
_HOLD = 0.5
# A job waits for another to read their common prefix if that saves this many tokens.
_WORTH_SHARING = 8
# Jobs are alike if all their cells together are no more than this many times those of each.
_ALIKE = 2.5
# Seconds in one pass after which the engine is taken to be stuck.
_STUCK = 600


@dataclass(eq=False)
class Job:
    """`steps` yields all that should follow the prompt, and is sent the logits after that.

    It may yield a shorter or different list than last time: that is how it looks ahead and
    takes tokens back. `propose` guesses the tokens that it will add next, and `written` counts
    those that are no look ahead.
    """

    prompt: list[int]
    budget: int
    steps: Generator[list[int], Logits, None]
    propose: Callable[[], list[Guess]]
    written: Callable[[], int]
    on_done: Callable[[BaseException | None], None]
    owner: Owner
    forks: Sequence[int] = ()  # The lengths at which other prompts are likely to part from this.
    is_follow_up: bool = False
    expects_follow_up: bool = False
    lasting: int = 0  # Tokens at its start that other processes will want too.
    saves_at: int = 0  # The same, while they are yet to be read and saved.
    cached_tokens: int = 0
    cancelled: bool = False
    runs_alone: bool = False  # It was in a pass that failed, and may be the cause.
    rested_at: int = 0  # The last pass that it sat out.
    wanted: list[int] = field(default_factory=list)

    @property
    def headroom(self) -> int:
        return max(0, len(self.prompt) + min(self.budget, _HEADROOM) - len(self.wanted))


class Scheduler:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._cache = PrefixCache(runtime) if runtime.can_trim else CheckpointCache(runtime)
        self._saved = SavedPrefixes(runtime, self._cache)
        self._changed = threading.Condition()
        self._arrived: list[Job] = []
        self._closed = False
        self._passes = 0
        self._busy_since: float | None = None
        self.has_failed = False  # Whether the last pass did.
        # Only the scheduler's thread changes these two.
        self._waiting: deque[Job] = deque()
        self._running: dict[Job, Slot] = {}  # Oldest first.
        self._thread = threading.Thread(target=self._serve, name="draftcast-engine", daemon=True)
        self._thread.start()

    @property
    def load(self) -> int:
        """Jobs that are waiting or hold a sequence."""
        with self._changed:
            return len(self._arrived) + len(self._waiting) + len(self._running)

    def submit(self, job: Job) -> None:
        job.wanted = job.prompt + next(job.steps)
        job.cached_tokens = len(job.prompt)  # Lowered at each admission.
        with self._changed:
            if self._closed:
                raise EngineError("The engine is closed.")
            self._arrived.append(job)
            self._changed.notify()

    def check(self) -> None:
        since = self._busy_since
        if self._closed:
            raise EngineError("The engine is closed.")
        if since is not None and time.monotonic() - since > _STUCK:
            raise EngineError(f"The model has been in one pass for over {_STUCK} seconds.")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _serve(self) -> None:
        cause = "The engine was closed during the request."
        try:
            while self._take_arrivals():
                self._busy_since = time.monotonic()
                try:
                    self._drop_cancelled()
                    self._admit()
                    if self._running:
                        self._step()
                except BaseException as error:  # A panic in Rust is no Exception.
                    self._recover(EngineError(f"The model failed: {error}"))
                self._busy_since = None
        except BaseException as error:
            cause = f"The engine has died, and must be loaded again: {error}"
        with self._changed:
            self._closed = True
        for job in (*self._running, *self._waiting, *self._arrived):
            job.on_done(EngineError(cause))
        self._running, self._waiting, self._arrived = {}, deque(), []
        self._runtime.close()

    def _take_arrivals(self) -> bool:
        with self._changed:
            if not self._running:
                # Jobs can wait with none running only while a finished draft is held.
                timeout = _HOLD / 10 if self._waiting else None
                self._changed.wait_for(lambda: self._arrived or self._closed, timeout)
            for job in self._arrived:
                (self._waiting.appendleft if job.is_follow_up else self._waiting.append)(job)
            self._arrived.clear()
            return not self._closed

    def _drop_cancelled(self) -> None:
        self._waiting = deque(job for job in self._waiting if not job.cancelled)
        for job in [job for job in self._running if job.cancelled]:
            self._cache.release(self._running.pop(job))

    def _admit(self) -> None:
        while self._waiting:
            job = self._waiting[0]
            if self._running and any(other.runs_alone for other in (job, *self._running)):
                return
            if not self._cache.has_seat(is_follow_up=job.is_follow_up):
                return
            source, shared = self._cache.best(job.wanted, job.owner)
            if self._is_being_read(job, shared) or not self._fits(job, source, shared):
                return
            slot = self._running[job] = self._cache.acquire(source, shared, job.owner)
            self._cache.expect(slot, job.prompt, job.forks)
            self._waiting.popleft()
            job.saves_at = job.lasting * self._saved.restore(slot, job.prompt[: job.lasting])
            job.cached_tokens = min(job.cached_tokens, len(slot.tokens))

    def _is_being_read(self, job: Job, shared: int) -> bool:
        """Whether a running job is about to put more of this prompt in the cache."""
        for other, slot in self._running.items():
            common = job.owner.may_share(other.owner, common_prefix(other.prompt, job.prompt[:-1]))
            is_worth_it = common >= min(shared + _WORTH_SHARING, len(job.prompt) - 1)
            if (
                common > shared
                and is_worth_it
                and self._cache.will_offer(slot, common, shared, job.owner)
            ):
                return True
        return False

    def _fits(self, job: Job, source: Slot, shared: int) -> bool:
        needed = len(job.wanted) - shared + max(1, job.headroom)
        for other, slot in self._running.items():
            needed += len(other.wanted) - len(slot.tokens)
            needed += 0 if job.is_follow_up else other.headroom
        return min(needed, self._runtime.context - shared) <= self._cache.room(source, shared)

    def _step(self) -> None:
        self._passes += 1
        feeds = self._plan()
        while not self._cache.make_room(_size(feeds)):
            youngest, slot = self._running.popitem()
            self._cache.release(slot)
            self._waiting.appendleft(youngest)
            feeds = self._plan()
        self._resize(feeds)
        for job, feed in feeds.items():
            self._cache.extend(self._running[job], feed.tokens)
        rows = iter(self._runtime.forward(list(feeds.values())))
        self.has_failed = False
        for job, feed in feeds.items():
            if job.saves_at == len(self._running[job].tokens):
                self._saved.save(self._running[job])
                job.saves_at = 0
            self._advance(job, list(islice(rows, feed.rows)))

    def _plan(self) -> dict[Job, Feed]:
        """Decoding jobs go first, and prompts take what is left, or else every other pass.

        The oldest prompt and the shortest take turns, so a long one neither stalls nor starves.
        """
        unread, ends = {}, {}
        for job, slot in self._running.items():
            ends[job] = self._cache.align(slot, job.wanted, len(job.prompt) + job.written())
            ends[job] = min(ends[job], job.saves_at or ends[job])
            unread[job] = len(job.wanted) - len(slot.tokens)
        decoding = [job for job in unread if unread[job] <= TILE]
        reading = [job for job in unread if unread[job] > TILE]
        if self._passes // 2 % 2:
            reading.sort(key=unread.__getitem__)
        batching = self._runtime.batching
        if batching.mixes or self._fill_a_pass_alike(ends):
            jobs = decoding + reading
        else:
            jobs = decoding if decoding and (self._passes % 2 or not reading) else reading[:1]
        feeds, room = {}, batching.tokens
        for job in jobs:
            slot = self._running[job]
            start = len(slot.tokens)
            if tokens := job.wanted[start : min(start + room, ends[job])]:
                feeds[job] = Feed(slot.sequence, start, tokens, int(len(tokens) == unread[job]))
                room -= len(tokens)
        return feeds

    def _fill_a_pass_alike(self, ends: dict[Job, int]) -> bool:
        """A full pass takes each of its tokens past the cells of all, but several times as fast.

        That pays where the jobs share most of their cells, as short rows after long examples do.
        """
        unread = sum(ends[job] - len(slot.tokens) for job, slot in self._running.items())
        if unread < self._runtime.batching.tokens:
            return False
        cells = [slot.cells for slot in self._running.values()]
        return len(set().union(*cells)) + unread <= _ALIKE * min(map(len, cells))

    def _resize(self, feeds: dict[Job, Feed]) -> None:
        """Bring the pass to its best size: add guesses, or let some jobs sit it out in turn."""
        batching, wanted = self._runtime.batching, _size(feeds)
        guesses = self._guesses(feeds)[: batching.tokens - wanted]
        size = batching.best_size(
            jobs=len(feeds),
            least=1 if wanted == len(feeds) else wanted,
            wanted=wanted,
            chances=[guess.chance for _, guess in guesses],
        )
        if size < wanted:
            for job in sorted(feeds, key=lambda job: job.rested_at)[: wanted - size]:
                job.rested_at = self._passes
                del feeds[job]
        elif self._cache.make_room(size):
            for job, guess in guesses[: size - wanted]:
                feed = feeds[job]
                feeds[job] = replace(feed, tokens=[*feed.tokens, guess.token], rows=feed.rows + 1)

    def _guesses(self, feeds: dict[Job, Feed]) -> list[tuple[Job, Guess]]:
        """The likeliest first. The last is blind, since even that can complete a tile."""
        jobs = [job for job, feed in feeds.items() if feed.rows and self._runtime.can_trim]
        guesses = [(job, guess) for job in jobs for guess in job.propose()]
        guesses += [(job, Guess(job.wanted[-1], 0.0)) for job in jobs[:1]]
        return sorted(guesses, key=lambda pair: -pair[1].chance)

    def _advance(self, job: Job, rows: list[Logits]) -> None:
        """Each row serves only if the job has come to want the very tokens that it follows."""
        slot = self._running[job]
        outcome = None
        try:
            for read, logits in enumerate(rows, len(job.wanted)):
                if len(job.wanted) != read or job.wanted != slot.tokens[:read]:
                    break
                job.wanted = job.prompt + job.steps.send(logits)
            return
        except StopIteration:
            pass
        except Exception as error:
            outcome = error
        except BaseException as error:  # Raised in the caller's task, it would end their loop.
            outcome = EngineError(f"Decoding failed: {error}")
        self._cache.trim(slot, len(job.wanted))  # Guesses that went past the end.
        self._cache.release(self._running.pop(job), _HOLD if job.expects_follow_up else 0.0)
        job.on_done(outcome)

    def _recover(self, error: EngineError) -> None:
        """Only a job that fails alone is to blame. Those that failed together try again singly."""
        self.has_failed = True
        for slot in self._running.values():
            self._cache.trim(slot, 0)  # A failed pass may have written only part of its tokens.
            self._cache.release(slot)
        jobs = list(self._running) or [self._waiting.popleft()]
        self._running.clear()
        if len(jobs) == 1:
            jobs[0].on_done(error)
            return
        for job in reversed(jobs):
            job.runs_alone = True
            self._waiting.appendleft(job)


def _size(feeds: dict[Job, Feed]) -> int:
    return sum(len(feed.tokens) for feed in feeds.values())
