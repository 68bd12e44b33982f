"""Among many labels, an embedding model reads the text too, and its scores are the draft."""

import asyncio
import re
from dataclasses import replace
from typing import Any

from draftcast.constraints import Constraint
from draftcast.constraints.scanner import Path
from draftcast.constraints.shapes import Object, encode
from draftcast.method.draft import Draft
from draftcast.method.drafters.none import NoDraft
from draftcast.method.run import Run
from draftcast.method.task import Task
from draftcast.similarity import Embedder, load_embedder

_MANY, _MOST = 10, 500  # Labels. With `_NAME`, this bounds the work that a request can cause.
_NAME = 100  # Characters.
_FIELDS = 3
_PARAGRAPHS = 4  # At each end of the text.
# Cosines below this are noise, as for text in a language that the embedder does not know, and a
# label such as "other" must not lose to them.
_FLOOR = 0.25
_NATS = 30  # What a whole unit of cosine is worth beside the model's log-probability.


class Shortlist(NoDraft):
    async def draft(self, task: Task, run: Run) -> Draft:
        draft, name = await super().draft(task, run), run.options["embedder"]
        is_plain = run.sampling.temperature or not run.options["mend"]
        if is_plain or not (paths := _many_labelled(task.constraint)):
            return draft
        if not (embedder := await asyncio.to_thread(load_embedder, name)):
            return draft
        prior: dict[str, float] = {}
        for path in paths[:_FIELDS]:
            prior |= await asyncio.to_thread(_scores, task, path, embedder)
        return replace(draft, prior=prior)


def _many_labelled(constraint: Constraint[Any]) -> list[Path]:
    """The answer itself, or its own fields. A label further down is about one part of the text."""
    keys = [key for shape in constraint.place(()).shapes_of(Object) for key in shape.properties]
    return [
        path
        for path in [(), *((key,) for key in dict.fromkeys(keys))]
        if (place := constraint.place(path)).takes_only_labels
        and _MANY <= sum(isinstance(label, str) for label in place.labels) <= _MOST
    ]


def _scores(task: Task, path: Path, embedder: Embedder) -> dict[str, float]:
    place, pool = task.constraint.place(path), task.pool
    labels = [label for label in place.labels if isinstance(label, str)]
    if 2 * sum(label in task.source.text for label in labels) > len(labels):
        return {}  # The text lists them, and so resembles them all.
    titles = {text: title for value in place.values for text, title in value.titles.items()}
    names = embedder.embed_set(
        tuple((titles.get(encode(x)) or _in_words(x))[:_NAME] for x in labels)
    )
    text = pool.own_text(task.conversation)
    # Taken whole, a prompt resembles whatever its instruction speaks of.
    parts = re.split(r"\n\s*\n", text.strip())
    parts = list(dict.fromkeys(parts[:_PARAGRAPHS] + parts[-_PARAGRAPHS:]))
    cosines = (names @ embedder.embed(parts).T).max(axis=1)
    if solved := pool.values(path):
        centres, examples = names.copy(), embedder.embed_set(pool.texts)
        for one, at in solved:
            if one.value in labels:
                centres[labels.index(one.value)] += examples[at]
        to_centres = centres @ embedder.embed([text])[0] / (centres**2).sum(axis=1) ** 0.5
        cosines = (cosines + to_centres) / 2
    ranked = sorted(zip(labels, cosines.tolist(), strict=True), key=lambda pair: -pair[1])
    return {label: _NATS * max(0.0, cosine - _FLOOR) for label, cosine in ranked}


def _in_words(label: str) -> str:
    return re.sub(r"[_./-]+|(?<=[a-z])(?=[A-Z])", " ", label)
