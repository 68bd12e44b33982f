"""A large model drafts, and a small local one writes the JSON.

python examples/small_projector.py                          # both local
python examples/small_projector.py http://localhost:8000    # the drafter on a server

The mask and the tax then work even if the drafter is an API with no constraints or logprobs.
"""

import sys

from pydantic import BaseModel

from draftcast import Generator

PROJECTOR = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "A box holds 12 eggs. I buy 3 boxes and break 5 eggs. How many eggs are whole?"


class Answer(BaseModel):
    answer: int


def main(base_url=None, **options):
    with Generator(base_url=base_url, projector=PROJECTOR) as generator:
        result = generator.generate(QUESTION, Answer, **options)
    print(f"{result.draft}\n\n{result.value!r}, tax {result.tax:.2f}")
    return result.value


if __name__ == "__main__":
    main(*sys.argv[1:])
