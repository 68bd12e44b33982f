"""A constraint in the fields that each kind of server takes, and its output out of the reply."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from draftcast.constraints import Constraint
from draftcast.constraints.gbnf import is_gbnf
from draftcast.constraints.limits import COMPILING
from draftcast.constraints.patterns import without_assertions
from draftcast.constraints.sandbox import CHECKERS
from draftcast.constraints.schema.portable import Schema, is_strict, to_schema
from draftcast.constraints.shapes import Literals, Object, Value
from draftcast.engines.remote.xgrammar import plain_grammar, plain_regex

Body = dict[str, Any]

_THOUGHT = re.compile(rb"\s*<think>.*?</think>", re.DOTALL)
# No line of JSON starts with a backtick, so this is never inside a value.
_FENCED = re.compile(rb"^ *```\w*\r?\n(.*?)\n *```", re.DOTALL | re.MULTILINE)
_ANSWER_KEY = re.compile(rb'"answer"\s*:\s*')


@dataclass(frozen=True)
class Format:
    fields: Body
    schema: Schema | None = None  # None if the reply is bare text.
    is_wrapped: bool = False  # Whether the output comes as the `answer` of an object.
    is_quoted: bool = False  # Whether a choice comes as a JSON string.


# Each of these gives None for a constraint that the server cannot enforce.


def for_api(constraint: Constraint[Any]) -> Format | None:
    if not (root := _shapes(constraint)):
        return None
    is_object = len(root.options) == 1 and isinstance(root.options[0], Object)
    if not is_object:  # Hosted APIs take no other root.
        # Under a key such as `value`, a small model chooses afresh and forgets its draft.
        root = Value("#", options=[Object({"answer": root}, ["answer"])])
    schema = to_schema(root)
    fields = _response_format(schema, is_strict(schema))
    return Format(fields, schema, not is_object, constraint.kind == "choice")


def for_vllm(constraint: Constraint[Any]) -> Format:
    if constraint.root:
        schema = to_schema(constraint.root)
        return Format({"structured_outputs": {"json": schema}}, schema)
    source: object
    if constraint.kind == "choice":
        source = _choices(constraint)
    elif constraint.kind == "regex" and re.search(r"\\[pP]", constraint.source):
        source = without_assertions(constraint.source)  # It falls back to llguidance, and is exact.
    else:
        source = _for_xgrammar(constraint)
    return Format({"structured_outputs": {constraint.kind: source}})


def for_sglang(constraint: Constraint[Any]) -> Format | None:
    if constraint.root:
        return as_schema(constraint)
    if constraint.kind == "choice":
        words = (re.sub(r"[][\\.+*?(){}|^$]", r"\\\g<0>", c) for c in _choices(constraint))
        return Format({"regex": f"({'|'.join(words)})"})
    return Format({"regex" if constraint.kind == "regex" else "ebnf": _for_xgrammar(constraint)})


def for_llama_server(constraint: Constraint[Any]) -> Format | None:
    if constraint.kind == "choice":
        words = (re.sub(r'[\x00-\x1f"\\]', _gbnf_escape, c) for c in _choices(constraint))
        return Format({"grammar": "root ::= " + " | ".join(f'"{word}"' for word in words)})
    if constraint.kind == "grammar" and is_gbnf(constraint.source):
        return Format({"grammar": constraint.source})
    return as_schema(constraint)


def for_ollama(constraint: Constraint[Any]) -> Format | None:
    if not (root := _shapes(constraint)):
        return None
    schema = to_schema(root)
    return Format({"format": schema}, schema, is_quoted=constraint.kind == "choice")


def as_schema(constraint: Constraint[Any]) -> Format | None:
    if not (root := _shapes(constraint)):
        return None
    schema = to_schema(root)
    return Format(_response_format(schema, True), schema, is_quoted=constraint.kind == "choice")


def find_output(reply: bytes, form: Format) -> tuple[bytes, int | None]:
    """The output, and its place if it stands there letter for letter.

    A model that is not masked may put a thought before it and a fence around it. What is still no
    output after that is left for validation to refuse.
    """
    thought = _THOUGHT.match(reply)
    start = thought.end() if thought else 0
    fences = list(_FENCED.finditer(reply, start))
    start, end = fences[0].span(1) if len(fences) == 1 else (start, len(reply))
    output = reply[start:end].strip()
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if key := form.is_wrapped and _ANSWER_KEY.search(output):
            start, rest = reply.index(output, start) + key.end(), output[key.end() :].decode()
            # The model's own spelling is kept, as a float would round a long number.
            value, length = json.JSONDecoder().raw_decode(rest)
            is_root = json.loads(output)["answer"] == value
            output = rest[:length].encode() if is_root else output
        if form.is_quoted and output.startswith(b'"'):
            output = json.loads(output).encode(errors="replace")
    place = reply.find(output, start)
    return output, place if place >= 0 else None


def _shapes(constraint: Constraint[Any]) -> Value | None:
    if constraint.kind == "choice":
        return Value("#", options=[Literals(tuple(_choices(constraint)))])
    return constraint.root


def _response_format(schema: Schema, strict: bool) -> Body:
    described = {"name": "output", "schema": schema, "strict": strict}
    return {"response_format": {"type": "json_schema", "json_schema": described}}


def _choices(constraint: Constraint[Any]) -> list[str]:
    return list(json.loads(constraint.source))


def _for_xgrammar(constraint: Constraint[Any]) -> str:
    respell = plain_regex if constraint.kind == "regex" else plain_grammar
    return CHECKERS.run(COMPILING, respell, constraint.source)


def _gbnf_escape(character: re.Match[str]) -> str:
    return rf"\x{ord(character[0]):02x}"
