"""Scores whole labels, where token-by-token decoding sees only how each begins.

The labels' tokens form a tree. The model's scores along the written label are known already. A
further pass is spent only where likely labels share a beginning, or where a rival might win.
"""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from draftcast.engines.embedded.decoding.step import Step
from draftcast.engines.embedded.decoding.writer import OutOfRoomError, Steps, Writer
from draftcast.engines.embedded.vocabulary import TokenSet, Vocabulary

_WORD_ENDS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_NEGLIGIBLE = math.log(0.01)  # Beside the best label. Such labels share their mass evenly.
_MOST_PASSES = 24
_LEAD = 0.01  # Of the best label over any whose score is only a bound.


@dataclass(eq=False)
class Node:
    tokens: tuple[int, ...] = ()
    labels: dict[bytes, None] = field(default_factory=dict)  # All that begin so, in order.
    children: dict[int, "Node"] = field(default_factory=dict)
    whole: bytes | None = None  # The label that ends here.


@lru_cache(64)
def tree(vocabulary: Vocabulary, lead: bytes, labels: tuple[bytes, ...], is_json: bool) -> Node:
    """`lead` is the text that shares a token with the label's start."""
    root, known = Node(), set(labels)
    for label in labels:
        text = label.removesuffix(b'"') if is_json else label
        at = is_json and label.startswith(b'"')
        # A model that begins a reply with a capital means the label all the same.
        capital = label[:at] + label[at : at + 1].upper() + label[at + 1 :]
        for spelling in dict.fromkeys([text, text if capital in known else capital[: len(text)]]):
            node = root
            for token in vocabulary.tokenise(lead + spelling) or []:
                node = node.children.setdefault(token, Node((*node.tokens, token)))
                node.labels[label] = None
            node.whole = label if node is not root or not lead + spelling else node.whole
    return root


def scores(
    writer: Writer, start: int, root: Node, prior: Mapping[bytes, float], floor: float
) -> Steps[dict[bytes, float]]:
    """The log-probability that the unmasked model says each label and stops, plus its `prior`.

    `start` counts the tokens before the label, and `floor` is a score that some label is known to
    have. A label that cannot win may get an upper bound.
    """
    found: dict[bytes, float] = defaultdict(lambda: -math.inf)
    best, passes, order = floor, 0, itertools.count()
    frontier = [(-max([0.0, *prior.values()]), next(order), 0.0, root)]
    unfinished: list[tuple[Node, float]] = []

    def credit(label: bytes, score: float) -> float:
        found[label] = float(np.logaddexp(found[label], score))
        return found[label]

    while frontier:
        ceiling, _, logprob, node = heapq.heappop(frontier)
        ids, step = [*writer.ids[:start], *node.tokens], None
        is_chain = node.whole is None and len(node.children) == 1
        if is_chain and writer.ids[: len(ids) + 1] == [*ids, *node.children]:
            (child,), taken = node.children.values(), writer.tokens[len(ids)].logprob or 0.0
            heapq.heappush(frontier, (ceiling - taken, next(order), logprob + taken, child))
            continue
        if -ceiling > best + _NEGLIGIBLE:
            step = writer.seen(ids)
            if not step and (-ceiling > best or len(node.labels) > 1) and passes < _MOST_PASSES:
                passes += 1
                step = yield from _look(writer, ids)
        if not step:
            unfinished.append((node, logprob))
            continue
        if node.whole is not None:
            stop = step.log_mass_of(_stops(writer.vocabulary, node))
            best = max(best, credit(node.whole, logprob + stop + prior.get(node.whole, 0.0)))
        tokens = list(node.children)
        for token, own in zip(tokens, step.logprobs(tokens), strict=True):
            child = node.children[token]
            most = max(prior.get(label, 0.0) for label in child.labels) if prior else 0.0
            heapq.heappush(frontier, (-(logprob + own + most), next(order), logprob + own, child))
    for node, logprob in unfinished:
        for label in node.labels:
            bound = logprob - math.log(len(node.labels)) + prior.get(label, 0.0)
            credit(label, min(bound, best - _LEAD))
    return dict(found)


def _look(writer: Writer, ids: list[int]) -> Steps[Step | None]:
    try:
        return (yield from writer.unmasked(ids))
    except OutOfRoomError:
        return None


def _stops(vocabulary: Vocabulary, node: Node) -> TokenSet:
    """A separator that leads on to a longer label is a vote for that one."""
    onward = {vocabulary.pieces[token][0] for token in node.children}
    return vocabulary.starting_with(bytes(set(_WORD_ENDS) - onward))
