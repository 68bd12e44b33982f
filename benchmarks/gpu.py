"""The transformers engine on a GPU, with random weights and a vocabulary of 262,144.

Speed does not depend on what the weights are, so this needs no download.

python -m benchmarks.gpu
"""

import itertools
import json
import string
import time
from statistics import median

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from draftcast import Generator, Regex
from draftcast.constraints import Mask, compile_constraint
from draftcast.engines.embedded.decoding.writer import Writer
from draftcast.engines.embedded.pytorch.tokens import read_vocabulary

VOCABULARY, TOKENS, ROUNDS = 262_144, 64, 5
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}<end>{% endfor %}assistant: "
TEXT = Regex("[a-z ]{1000}")


def build():
    """About the size of Gemma 3's smallest instruction-tuned model, a billion parameters."""
    words = (
        "".join(w) for n in (2, 3, 4) for w in itertools.product(string.ascii_lowercase, repeat=n)
    )
    pieces = itertools.chain(sorted(pre_tokenizers.ByteLevel.alphabet()), words)
    plain = Tokenizer(models.BPE(dict(zip(pieces, range(VOCABULARY - 1), strict=False)), []))
    plain.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    plain.decoder = decoders.ByteLevel()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=plain, eos_token="<end>", chat_template=TEMPLATE
    )
    config = transformers.Gemma3TextConfig(
        vocab_size=VOCABULARY,
        hidden_size=1152,
        intermediate_size=6912,
        num_hidden_layers=26,
        num_attention_heads=4,
        num_key_value_heads=1,
        eos_token_id=VOCABULARY - 1,
    )
    with torch.device("cuda"):
        return transformers.AutoModelForCausalLM.from_config(
            config, dtype=torch.bfloat16
        ), tokenizer


def masked_step(vocabulary, logits):
    """Milliseconds from a row of logits to the next token, with the mask's own work."""
    mask = Mask(compile_constraint(TEXT).grammar, vocabulary.mask_tokenizer)
    writer, seconds = Writer(vocabulary, mask, False, 10_000), []
    for _ in range(200):
        started, looking = time.perf_counter(), writer.look()
        next(looking)
        try:
            looking.send(logits)
        except StopIteration as done:
            writer.put(done.value, done.value.best)
        seconds.append(time.perf_counter() - started)
    return round(1000 * median(seconds), 2)


def rates(generator, rows):
    found = []
    for _ in range(ROUNDS + 1):
        prompts, started = [f"Row {n}" for n in range(rows)], time.perf_counter()
        options = {"method": "constrained", "mend": False, "temperature": 1.0}
        results = generator.batch(prompts, Regex(f"[a-z ]{{{4 * TOKENS}}}"), **options)
        assert all(len(result.value) == 4 * TOKENS for result in results)
        found.append(sum(r.usage.output_tokens for r in results) / (time.perf_counter() - started))
    return [round(figure(found[1:])) for figure in (median, min, max)]


def main():
    model, tokenizer = build()
    vocabulary, logits = read_vocabulary(model, tokenizer, VOCABULARY), torch.randn(VOCABULARY)
    figures = {
        "gpu": torch.cuda.get_device_name(),
        "masked step, ms": masked_step(vocabulary, logits.cuda()),
        "masked step on the CPU, ms": masked_step(vocabulary, np.asarray(logits)),
    }
    with Generator(model, tokenizer=tokenizer) as generator:
        figures |= {f"tokens/s, {rows} at once": rates(generator, rows) for rows in (1, 16)}
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
