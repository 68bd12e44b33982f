"""What each quantisation of a model costs in fidelity, and gains in speed and size.

Accuracy on as many rows as two cores allow cannot tell them apart. Next-token distributions can:
they are compared with the 16-bit weights' on GSM8K's worked solutions, as replies inside the chat
template. On bare text, which the model never sees in use, the loss looks three times as large.

python -m benchmarks.quantisation GSM8K_FILE [MODEL]
"""

import json
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.layout import measure
from draftcast.engines.embedded.chat import Chat
from draftcast.engines.embedded.llamacpp.runtime import LlamaCppRuntime
from draftcast.engines.embedded.models.resolve import resolve
from draftcast.engines.embedded.runtime import Feed
from draftcast.loader import DEFAULT_MODEL
from draftcast.messages import Message

ROWS, TOKENS, ROUNDS = slice(600, 620), 128, 3
TYPES = ("default", "Q4_0", "Q4_K_M", "Q8_0")


def logprobs(path, problems):
    with closing(LlamaCppRuntime(path)) as runtime:
        found, size, chat = [], runtime.batching.tokens, Chat(runtime.vocabulary)
        for problem in problems:
            prompt = chat.prompt([Message.of("user", problem["question"])], think=False)
            tokens, rows = prompt + runtime.vocabulary.encode(problem["answer"])[:TOKENS], []
            runtime.trim(0, 0)
            for at in range(0, len(tokens), size):
                chunk = tokens[at : at + size]
                rows += map(np.copy, runtime.forward([Feed(0, at, chunk, len(chunk))]))
            rows = rows[len(prompt) - 1 :]
            logits = np.array(rows) - np.max(rows, axis=1, keepdims=True)
            found.append(logits - np.log(np.exp(logits).sum(1, keepdims=True)))
        return found


def rates(path):
    with closing(LlamaCppRuntime(path)) as runtime:
        prefill, one, _, many = measure(runtime)
        return prefill, one, many


def main(data, model=DEFAULT_MODEL):
    texts = list(map(json.loads, Path(data).read_bytes().splitlines()[ROWS]))
    paths = [resolve(model if name == "default" else f"{model}:{name}") for name in TYPES]
    exact = logprobs(resolve(f"{model}:F16"), texts)
    # The types take turns, since a shared machine's speed drifts.
    speeds = np.median([[rates(path) for path in paths] for _ in range(ROUNDS)], axis=0)
    print("| Type | GB | KL (95% interval) | Same likeliest token | Prefill | 1 decoding | 16 |")
    for name, path, speed in zip(TYPES, paths, speeds, strict=True):
        pairs = list(zip(exact, logprobs(path, texts), strict=True))
        kl = np.array([(np.exp(p) * (p - q)).sum(1).mean() for p, q in pairs])
        reach = 1.96 * kl.std(ddof=1) / len(kl) ** 0.5
        same = np.concatenate([p.argmax(1) == q.argmax(1) for p, q in pairs])
        cells = [
            name,
            f"{path.stat().st_size / 1e9:.2f}",
            f"{kl.mean():.3f} ({kl.mean() - reach:.3f} to {kl.mean() + reach:.3f})",
            f"{same.mean():.1%} of {len(same)}",
            *(f"{rate:.0f}" for rate in speed),
        ]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
