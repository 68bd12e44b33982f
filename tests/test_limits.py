"""Large schemas work; absurd ones are refused."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from draftcast import Choice, ConstraintError, Grammar, Regex, Tools, compile_constraint
from draftcast.constraints import InvalidValueError, load_schema
from draftcast.constraints.limits import CACHED_CONSTRAINTS, COMPILING, MASKING, MAX_WORDING
from draftcast.constraints.sandbox import MASKER
from draftcast.constraints.schema.portable import to_schema
from tests.conftest import record
from tests.toy import running, says


def nested(depth):
    schema, value = {"type": "null"}, None
    for _ in range(depth):
        schema, value = record(a=schema), {"a": value}
    return schema, value


def chain(length, link):
    definitions = {str(n): link({"$ref": f"#/$defs/{n + 1}"}) for n in range(length)}
    return {"$ref": "#/$defs/0", "$defs": definitions | {str(length): {"type": "null"}}}


LABELS = [f"label {n}" for n in range(10_000)]
MANY = {"type": "object", "properties": {f"key{n}": {"type": "integer"} for n in range(500)}}
LARGE = {
    "enum": ({"enum": LABELS}, "label 9876"),
    "oneOf": ({"oneOf": [{"const": label} for label in LABELS[:2000]]}, "label 1876"),
    "optional": (MANY, {"key499": 1, "key7": 2}),
    "optional and free": (MANY | {"additionalProperties": True}, {"key499": 1, "other": 2}),
    "required": (
        MANY | {"required": list(MANY["properties"])},
        dict.fromkeys(MANY["properties"], 1),
    ),
    "deep": nested(90),
    "long": ({"type": "array", "maxItems": 10_000, "items": {"maxLength": 100_000}}, ["a", "b"]),
    "tuple": ({"type": "array", "prefixItems": [{}] * 3000}, [1, "a"]),
    "shared": (chain(60, lambda ref: {"properties": {"l": ref, "r": dict(ref)}}), {"l": {"r": {}}}),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_schemas_work(name):
    schema, value = LARGE[name]
    assert len(compile_constraint(schema).wording) <= MAX_WORDING
    with running(says(json.dumps(value)), ['"key', '": 1, '], context=20_000) as generator:
        assert generator.generate("?", schema, method="constrained", max_tokens=9000).value == value


def test_ten_thousand_choices():
    with running(says("label 9876")) as generator:
        assert generator.generate("?", Choice(LABELS), method="constrained").value == "label 9876"


def cyclic():
    schema = {}
    schema["items"] = schema
    return schema


def doubling():
    schema = {}
    for _ in range(60):
        schema = {"allOf": [schema, schema]}
    return schema


def doubling_terminals():
    rules = "".join(f"T{n}: T{n + 1} T{n + 1}\n" for n in range(32))
    return Grammar(f'start: T0\n{rules}T32: "a"')


def tangled():
    """Each level may or may not bring in each of the others: the sets that meet are all subsets."""

    def state(n):
        after = {"$ref": f"#/$defs/{n + 1}"}
        return {"properties": {"a": after, "b": dict(after)}}

    start = {
        "properties": {
            "a": {"$ref": "#/$defs/0", "allOf": [{"$ref": "#/$defs/1"}]},
            "b": {"$ref": "#/$defs/0"},
        }
    }
    return {
        "$ref": "#/$defs/0",
        "$defs": {str(n): state(n) for n in range(1, 30)} | {"0": start, "30": {}},
    }


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nested(5000)[0], "nested more than 200"),
        (cyclic, "nested more than 200"),
        (doubling, "larger than"),
        (lambda: {"enum": list(range(300_000))}, "larger than"),
        (lambda: {"description": "x" * 3_000_000}, "larger than"),
        (lambda: chain(5000, dict), "more than 500 subschemas deep"),
        (lambda: chain(248, lambda ref: {"allOf": [ref]}), "nested too deeply"),
        (tangled, "too complex"),
        (lambda: Regex("a" * 3_000_000), "longer than"),
        (lambda: Regex("[" * 40_000), "regex is broken"),
        (lambda: Grammar("root ::= " + "[" * 200_000), "broken at line 1"),
        (doubling_terminals, "too complex: compiling it takes more than"),
        (lambda: {"properties": {f"k{n}": {} for n in range(40_000)}}, "too complex: compiling it"),
    ],
)
def test_absurd_constraints_are_refused(make, message):
    with pytest.raises(ConstraintError, match=message):
        compile_constraint(make())


def test_too_many_combinations_are_left_to_validation():
    schema = MANY | {"dependentRequired": {f"key{n}": [f"key{n + 100}"] for n in range(40)}}
    keywords = {k.name: k.enforcement for k in compile_constraint(schema).keywords}
    assert keywords["dependentRequired"] == "validated"


def test_compiled_constraints_are_cached_with_a_bound():
    first = compile_constraint({"const": "first"})
    assert compile_constraint({"const": "first"}) is first
    for n in range(CACHED_CONSTRAINTS):
        compile_constraint({"const": n})
    assert compile_constraint({"const": "first"}) is not first


def test_a_long_chain_of_rules_works():
    rules = "".join(f'r{n} ::= "a" r{n + 1}\n' for n in range(3000))
    constraint = compile_constraint(Grammar(f'root ::= r0\n{rules}r3000 ::= "b"'))
    assert constraint.parse("a" * 3000 + "b") == "a" * 3000 + "b"


def test_validation_that_would_never_end_is_refused_and_the_next_call_works():
    schema = chain(40, lambda ref: {"allOf": [ref, dict(ref)]})
    with running(says("null")) as generator:
        with pytest.raises(ConstraintError, match="validating the output takes more than 1 s"):
            generator.generate("?", schema, method="constrained")
        assert generator.generate("?", {"type": "null"}, method="constrained").text == "null"


def test_a_pattern_that_backtracks_lets_no_invalid_value_out():
    with pytest.raises(InvalidValueError, match="backtracking"):
        compile_constraint({"pattern": r"^(?=a)(a+)+\1b"}).parse(json.dumps("a" * 60))


def test_a_mask_that_grows_slow_fails_its_own_output_and_no_other(monkeypatch):
    monkeypatch.setattr(
        "draftcast.constraints.mask.MASKING", replace(MASKING, seconds=0.1, refill=0.002)
    )
    ambiguous, text = Grammar('start: "b" e\ne: e e e | e e | "a"'), "b" + "a" * 1500
    with running(says(text), context=8000) as generator, ThreadPoolExecutor() as threads:
        slow, plain = (
            threads.submit(generator.generate, "?", kind, method="constrained", max_tokens=8000)
            for kind in (ambiguous, Regex("ba{1500}"))
        )
        with pytest.raises(ConstraintError, match="masking the output takes more than"):
            slow.result()
        assert plain.result().value == text


def test_an_output_goes_on_when_its_worker_is_lost():
    def model(prompt, reply, vocabulary):
        if reply == b"[1, 2":
            MASKER.stop()
        return says("[1, 2, 3]")(prompt, reply, vocabulary)

    with running(model) as generator:
        assert generator.generate("?", list[int], method="constrained").value == [1, 2, 3]


def test_tools_share_one_budget(monkeypatch):
    limit = replace(COMPILING, seconds=0.3, refill=0)
    for module in ("draftcast.tools.toolset", "draftcast.constraints.schema"):
        monkeypatch.setattr(f"{module}.COMPILING", limit)
    tools = [{"name": f"t{n}", "parameters": MANY | {"title": str(n)}} for n in range(200)]
    with pytest.raises(ConstraintError, match=r"The tool 't[1-9]\d*' .* compiling it takes more"):
        compile_constraint(Tools(tools))


def test_a_schema_for_a_server_is_bounded_too():
    root = compile_constraint(chain(240, lambda ref: {"items": ref})).root
    with pytest.raises(ConstraintError, match="too many levels deep"):
        to_schema(root)


def test_yaml_merge_keys_that_double_are_refused(tmp_path):
    levels = "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
    (tmp_path / "s.yaml").write_text("a0: &a0 {x: 1}\n" + levels)
    with pytest.raises(ConstraintError, match="reading its YAML takes more than"):
        load_schema(str(tmp_path / "s.yaml"))


@pytest.mark.parametrize(
    ("inner", "message"),
    [
        ({"minLength": {}}, "minLength: it must be a whole number"),
        ({"format": {}}, "format: it must be a string"),
        ({"multipleOf": 0}, "multipleOf: it must be a number above 0"),
        ({"type": "text"}, "type: it must be one of object"),
        ({"properties": {"a": ["b"]}}, "properties: it must be an object of schemas"),
        ({"required": ["a"], "patternProperties": {"(": {}}}, "is not a .regex"),
    ],
)
def test_what_no_meta_schema_checks_is_refused_by_name(inner, message):
    with pytest.raises(ConstraintError, match=message):
        compile_constraint(
            {"$schema": "http://json-schema.org/draft-07/schema#", "prefixItems": [inner]}
        )
