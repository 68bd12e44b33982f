"""The masked step: one distribution, its feasible mass, and a token from it.

It uses only what NumPy and PyTorch spell alike, so logits stay on the runtime's device.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from draftcast.engines.embedded.runtime import Logits
from draftcast.engines.embedded.vocabulary import TokenSet, Vocabulary
from draftcast.engines.protocol import Sampling
from draftcast.errors import ConstraintError, EngineError

# Sampling picks a block and then a token in it: a running sum over the whole vocabulary is slow.
_BLOCK = 512
# Below this, 32-bit logits cannot tell sampling from greedy decoding, and scaling overflows.
_COLDEST = 1e-10


class Step:
    """Most steps need three numbers, so further arrays of all tokens are made only on demand."""

    def __init__(self, logits: Logits, allowed: TokenSet | None, vocabulary: Vocabulary) -> None:
        self._arrays = import_module(type(logits).__module__)
        scores = self._logits = self._arrays.asarray(logits, copy=True)  # The buffer is reused.
        scores[self._to_device(vocabulary.padding)] = -math.inf
        self.favourite = self.best = int(scores.argmax())
        if not math.isfinite(top := float(scores[self.favourite])):
            raise EngineError("The model gave logits that are not finite; its file may be damaged.")
        weights = scores - top
        total = float(self._arrays.exp(weights, out=weights).sum())
        self._shift = top + math.log(total)  # From log-probabilities to logits.
        self.allowed, self.log_mass = allowed, 0.0
        if allowed is not None and allowed[self.favourite]:
            weights *= self._to_device(allowed)
            self.log_mass = min(0.0, math.log(float(weights.sum()) / total))
        elif allowed is not None:  # Beside the favourite's, the allowed weights may all round to 0.
            self.best = int(self._masked.argmax())
            if not self.allows(self.best):
                raise ConstraintError("The constraint leads to a point where no token is allowed.")
            self.log_mass = min(0.0, self._log_sum_exp(self._masked) - self._shift)

    @cached_property
    def _masked(self) -> Logits:
        return self._logits if self.allowed is None else self._only(self.allowed, self._logits)

    def logprobs(self, tokens: list[int]) -> list[float]:
        """Without the mask."""
        return [min(0.0, logit - self._shift) for logit in self._logits[tokens].tolist()]

    def best_of(self, tokens: TokenSet) -> int | None:
        """The likeliest of these tokens that is allowed."""
        best = int(self._only(tokens, self._masked).argmax())
        return best if tokens[best] and self.allows(best) else None

    def allows(self, token: int) -> bool:
        is_allowed = self.allowed is None or self.allowed[token]
        return bool(is_allowed and (token == self.favourite or self._logits[token] > -math.inf))

    def log_mass_of(self, tokens: TokenSet) -> float:
        return self._log_sum_exp(self._only(tokens, self._logits)) - self._shift

    def likeliest(self, count: int) -> list[int]:
        """Without the mask, and in order."""
        scores = self._arrays.asarray(self._logits, copy=True)
        found: list[int] = []
        while len(found) < count and scores[token := int(scores.argmax())] > -math.inf:
            found.append(token)
            scores[token] = -math.inf
        return found

    def choose(
        self, sampling: Sampling, random: np.random.Generator, written: Sequence[int] = ()
    ) -> int:
        scores = self._penalised(sampling, written)
        best = self.best if scores is None else int(scores.argmax())
        if sampling.temperature < _COLDEST:
            return best
        scores = self._masked if scores is None else scores
        weights, top_p = (
            self._arrays.exp((scores - scores[best]) / sampling.temperature),
            sampling.top_p,
        )
        if sampling.min_p:
            weights = weights * (weights >= sampling.min_p)
        if 0 < sampling.top_k < len(weights):
            least = np.partition(self._arrays.asarray(weights, device="cpu"), -sampling.top_k)
            weights = weights * (weights >= float(least[-sampling.top_k]))
        while True:
            token = _draw(weights, random)
            if top_p == 1:
                return token
            # A token is in the nucleus if likelier ones hold less than top_p. No sort is needed.
            likelier = weights > weights[token]
            if not likelier.any() or (weights * likelier).sum() < top_p * weights.sum():
                return token
            top_p *= float(weights.sum() / (weights * likelier).sum())
            weights = weights * likelier

    def _penalised(self, sampling: Sampling, written: Sequence[int]) -> Logits | None:
        """As OpenAI and llama.cpp define them, over the reply's own tokens."""
        presence, frequency = sampling.presence_penalty, sampling.frequency_penalty
        if not written or (presence, frequency, sampling.repetition_penalty) == (0, 0, 1):
            return None
        tokens, counts = map(self._to_device, np.unique(written, return_counts=True))
        scores = self._arrays.asarray(self._masked, copy=True)
        logits, ratio = scores[tokens], sampling.repetition_penalty
        logits = self._arrays.where(logits > 0, logits / ratio, logits * ratio)
        scores[tokens] = logits - presence - frequency * counts
        return scores

    def _to_device(self, array: Any) -> Logits:
        return self._arrays.asarray(array, device=self._logits.device)

    def _only(self, tokens: TokenSet, scores: Logits) -> Logits:
        return self._arrays.where(self._to_device(tokens), scores, -math.inf)

    def _log_sum_exp(self, scores: Logits) -> float:
        top = float(scores.max())
        return top if top == -math.inf else top + math.log(self._arrays.exp(scores - top).sum())


def _draw(weights: Logits, random: np.random.Generator) -> int:
    def pick(shares: list[float]) -> int:
        totals = np.cumsum(shares)
        return int(totals.searchsorted(random.random() * totals[-1], side="right"))

    whole = len(weights) // _BLOCK * _BLOCK
    blocks = weights[:whole].reshape(-1, _BLOCK).sum(1).tolist()
    start = pick([*blocks, float(weights[whole:].sum())]) * _BLOCK
    return start + pick(weights[start : start + _BLOCK].tolist())
