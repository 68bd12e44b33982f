"""What each fuzzer makes, and how the product is given it.

`run` yields after each stage that has its own cap, such as compiling or validating.
"""

from collections import namedtuple
from contextlib import suppress
from random import Random

from draftcast import Grammar, Regex, compile_constraint
from draftcast.constraints import InvalidValueError, Mask, load_schema
from draftcast.constraints.quoting import held_to
from draftcast.constraints.schema.portable import to_schema
from draftcast.engines.embedded.chat import Chat
from draftcast.messages import Message
from draftcast.rows import Source
from draftcast.rows.template import Template
from tests.fuzz import schemas, tables, texts
from tests.toy import vocabulary

Target = namedtuple("Target", "make run")
_STEPS = 24


def use(output_type, data):
    constraint = compile_constraint(output_type)
    yield "compile"
    if constraint.root:
        to_schema(constraint.root)
        yield "write for a server"
    constraint = held_to(constraint, 'The "input".')
    mask, written, random = Mask(constraint.grammar), bytearray(), Random(data)
    yield "build the mask"
    for _ in range(_STEPS):
        mask.forced()
        bits, may_end = mask.step()
        yield "mask"
        options = [byte for byte in range(255) if bits[byte // 8] >> byte % 8 & 1]
        if not options or (may_end and random.random() < 0.3):
            break
        closers = [byte for byte in options if byte in b'"]}']
        written.append(random.choice(random.choice([options, closers or options])))
        mask.consume(written[-1:])
    for text in (written.decode(errors="replace"), "null", "a" * 40):
        with suppress(InvalidValueError):
            constraint.parse(text)
        yield "validate"


def run_schema(data, folder):
    is_yaml = len(data) % 8 == 0 and len(data) < 10_000  # Longer YAML has a higher limit.
    path = folder / ("schema.yaml" if is_yaml else "schema.json")
    path.write_bytes(data)
    schema = load_schema(str(path))
    yield "load"
    yield from use(schema, data)


def run_regex(data, folder):
    yield from use(Regex(data.decode()), data)


def run_grammar(data, folder):
    yield from use(Grammar(data.decode()), data)


def run_table(data, folder):
    suffix, _, content = data.partition(b"\n")
    path = folder / f"table{suffix.decode()}"
    path.write_bytes(content)
    list(Source(path, "{text}").rows())
    yield "read"


def run_template(data, folder):
    Template(data.decode()).fill({"text": "{id}", "id": None, "n": [1.5]})
    yield "fill"


def run_chat(data, folder):
    """No text may become one of the template's markers."""
    tokens, turns = vocabulary(), data.decode().split("\f")[:50]

    def markers(contents):
        roles = Random(data).choices(["system", "user", "assistant"], k=len(turns) - 1)
        messages = list(map(Message.of, [*roles, "user"], contents))
        return [t for t in Chat(tokens).prompt(messages, think=False) if t in tokens.special]

    assert markers(turns) == markers(["x"] * len(turns))
    yield "render"


def encoded(make):
    return lambda random, scale: make(random, scale).encode()


TARGETS = {
    "schema": Target(encoded(schemas.schema), run_schema),
    "regex": Target(encoded(texts.regex), run_regex),
    "gbnf": Target(encoded(texts.gbnf), run_grammar),
    "lark": Target(encoded(texts.lark), run_grammar),
    "table": Target(tables.table, run_table),
    "template": Target(encoded(texts.template), run_template),
    "chat": Target(encoded(texts.chat), run_chat),
}
