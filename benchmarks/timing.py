"""The embedded runtime with a clock on its passes, and what the CPU could do at best."""

import time

from draftcast.engines.embedded.llamacpp.runtime import LlamaCppRuntime
from draftcast.engines.embedded.runtime import Feed


class Timed(LlamaCppRuntime):
    seconds = 0.0
    tokens = 0  # Guesses included.

    def forward(self, feeds):
        start = time.perf_counter()
        rows = super().forward(feeds)
        self.seconds += time.perf_counter() - start
        self.tokens += sum(len(feed.tokens) for feed in feeds)
        return rows

    def best_rate(self, size):
        """Tokens a second in passes of this size. The cache must be empty, and is left so."""
        times = []
        for _ in range(5):
            before = self.seconds
            self.forward([Feed(0, 0, [100] * size, 1)])
            self.trim(0, 0)
            times.append(self.seconds - before)
        return size / min(times)
