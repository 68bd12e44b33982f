"""How far each quantisation moves a model from its 16-bit weights, on GSM8K's worked solutions.

Accuracy on as many rows as two cores allow cannot tell them apart; next-token distributions can.

python -m benchmarks.quantisation GSM8K_FILE [MODEL]
"""

import json
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from draftcast.engines.embedded.llamacpp.runtime import LlamaCppRuntime
from draftcast.engines.embedded.models.resolve import resolve
from draftcast.engines.embedded.runtime import Feed
from draftcast.loader import DEFAULT_MODEL

ROWS, TOKENS = slice(600, 612), 128


def logprobs(path, texts):
    with closing(LlamaCppRuntime(path)) as runtime:
        found, size = [], runtime.batching.tokens
        for text in texts:
            tokens, rows = runtime.vocabulary.encode(text)[:TOKENS], []
            runtime.trim(0, 0)
            for at in range(0, len(tokens), size):
                chunk = tokens[at : at + size]
                rows += map(np.copy, runtime.forward([Feed(0, at, chunk, len(chunk))]))
            logits = np.array(rows) - np.max(rows, axis=1, keepdims=True)
            found.append(logits - np.log(np.exp(logits).sum(1, keepdims=True)))
        return found


def main(data, model=DEFAULT_MODEL):
    rows = map(json.loads, Path(data).read_text().splitlines()[ROWS])
    texts = [f"{row['question']}\n{row['answer']}" for row in rows]
    exact = logprobs(resolve(f"{model}:F16"), texts)
    print("| Type | GB | KL, nats a token (range over texts) | Same likeliest token |")
    for name in ("Q4_0", "Q4_K_M", "Q8_0"):
        path = resolve(f"{model}:{name}")
        pairs = list(zip(exact, logprobs(path, texts), strict=True))
        kl = [(np.exp(p) * (p - q)).sum(1).mean() for p, q in pairs]
        same = np.concatenate([p.argmax(1) == q.argmax(1) for p, q in pairs])
        print(
            f"| {name} | {path.stat().st_size / 1e9:.2f} | {np.mean(kl):.3f} ({min(kl):.3f} to "
            f"{max(kl):.3f}) | {same.mean():.1%} of {len(same)} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
