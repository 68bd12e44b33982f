"""LangExtract on llama-server, set up as its README shows: a description, examples, and defaults.

It gives a list of passages, so the last step here makes one value of each field's.
"""

import re
import tempfile
from collections import Counter
from contextlib import suppress
from functools import partial

import dateparser
import langextract as lx
from langextract.factory import ModelConfig, create_model
from langextract.prompt_validation import PromptValidationLevel

from benchmarks.documents.clock import cpu_seconds
from benchmarks.llama_server import copy_slot, serving
from draftcast.engines.embedded.models.resolve import resolve
from draftcast.loader import DEFAULT_MODEL

SLOTS = 10  # As many as it has workers.
_CLAUSES = {
    "agreement_date": ("This Agreement is made on {}.", "3 March 2011", "2011-03-03"),
    "renewal_notice_days": ("It renews yearly unless a party objects {} before.", "45 days", "45"),
    "termination_for_convenience": ("Either party may {}.", "end it without cause", "true"),
    "insurance": ("Seller shall {} naming Buyer.", "keep liability insurance", "true"),
    "governing_law": ("It is governed by the laws of the State of {}.", "Oregon", "Oregon"),
}
EXAMPLES = [
    lx.data.ExampleData(
        " ".join(sentence.format(text) for sentence, text, _ in _CLAUSES.values()),
        [
            lx.data.Extraction(name, text, attributes={"value": value})
            for name, (_, text, value) in _CLAUSES.items()
        ],
    ),
    # Most of a contract has none of the terms.
    lx.data.ExampleData("Buyer shall pay within 30 days. Notices must be in writing.", []),
]


def answers(args, asked):
    flags = "-c 20480 --kv-unified --cache-ram 0 --slot-save-path "
    with (
        tempfile.TemporaryDirectory() as saved,
        serving(
            args.llama_server, resolve(DEFAULT_MODEL), args.threads, SLOTS, flags + saved
        ) as client,
    ):
        settings = {"api_key": "-", "base_url": str(client.base_url), "temperature": 0}
        settings |= {"max_output_tokens": 400}  # A loop would otherwise count as its time.
        model = create_model(ModelConfig("-", "openai", settings), EXAMPLES, True)
        # On a CPU, ten chunks outlast its client's patience, and retries would count as its time.
        model._client = model._client.with_options(timeout=None)
        for at, (row, ((_, document), schema, expected)) in enumerate(asked):
            extract = partial(
                lx.extract,
                prompt_description=_description(schema),
                examples=EXAMPLES,
                model=model,
                use_schema_constraints=False,  # The model has them already.
                prompt_validation_level=PromptValidationLevel.OFF,  # It fails on an empty example.
            )
            if not at:  # Its description and examples are cached before the clock starts.
                extract("Signed in two copies.")
                slots = client.get(str(client.base_url.join("/slots")), cast_to=object)
                copy_slot(client, max(slots, key=lambda s: s.get("id_task", -1))["id"], SLOTS)
            started = cpu_seconds()
            found = extract(document.text).extractions
            placed = [
                [each.extraction_class, each.extraction_text, (each.attributes or {}).get("value")]
                for each in found
                if each.char_interval
            ]
            yield {
                "row": row,
                "value": as_value(placed),
                "expected": expected,
                "cpu_seconds": round(cpu_seconds() - started, 1),
                "extractions": placed,
            }


def _description(schema):
    terms = (f"- {name}: {field['description']}" for name, field in schema["properties"].items())
    return (
        "Extract these terms from the contract, in order of appearance. Use exact text, and give "
        "each its value as an attribute. Extract nothing that the text does not state.\n"
    ) + "\n".join(terms)


def as_value(extractions):
    def readings(name, read):
        found = []
        for kind, text, value in extractions:
            with suppress(AttributeError, TypeError):
                found += [read(text, str(value))] if kind == name else []
        return found

    def day(text, value):
        strictly = {"STRICT_PARSING": True}
        parsed = (dateparser.parse(each, settings=strictly) for each in (text, value))
        return next(filter(None, parsed), None).date().isoformat()

    def law(text, value):
        name = re.sub(r"(?i).*\b(state|commonwealth) of ", "", value).title()
        return (name if name.casefold() in text.casefold() else None).strip()

    def days(text, value):
        return int(re.search(r"\d+", value if value in text else text)[0])

    def commonest(values):
        return next(iter(Counter(values).most_common(1)), [None])[0]

    def is_affirmed(name):
        return any(readings(name, lambda _, value: value.casefold() == "true"))

    return {
        "agreement_date": next(iter(readings("agreement_date", day)), None),
        "governing_law": commonest(readings("governing_law", law)),
        "renewal_notice_days": commonest(readings("renewal_notice_days", days)),
        "termination_for_convenience": is_affirmed("termination_for_convenience"),
        "insurance": is_affirmed("insurance"),
    }
