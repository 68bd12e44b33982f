"""What a schema's mask allows, what validation refuses, and what `check` says of both."""

import json
import random
import socket
from contextlib import suppress
from decimal import Decimal

import jsonschema
import pytest

from draftcast import ConstraintError, compile_constraint
from draftcast.constraints import InvalidValueError, Mask
from draftcast.constraints.schema.facts import COMBINATORS, VALUE_KEYWORDS
from tests.conftest import record

DRAFT4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
INTEGER = {"type": "integer"}
ABC = {"type": "object", "properties": dict.fromkeys("abc", INTEGER)}


def is_valid(constraint, text):
    try:
        constraint.parse(text)
    except InvalidValueError:
        return False
    return True


def keys(names):
    return json.dumps(dict.fromkeys(names, 1))


def enforcement(schema):
    return {f"{k.path}/{k.name}": k.enforcement for k in compile_constraint(schema).keywords}


MASKED = {
    "optional keys": (ABC, [keys("cab"), keys("b"), "{}"], ['{"a": 1, "a": 1}', keys("ad")]),
    "required keys": (
        ABC | {"required": ["c", "a"]},
        [keys("bac"), keys("acb")],
        [keys("ca"), keys("ab")],
    ),
    "key counts": (
        ABC | {"minProperties": 1, "maxProperties": 2},
        [keys("c"), keys("ba")],
        ["{}", keys("abc")],
    ),
    "room for required keys": (
        ABC | {"required": ["c"], "maxProperties": 2},
        [keys("ac")],
        [keys("ab"), keys("abc")],
    ),
    "free keys": (
        ABC | {"additionalProperties": {"type": "string"}},
        ['{"z": "", "a": 1}'],
        ['{"a": ""}', r'{"\u0061": ""}', keys("z")],
    ),
    "a bare object": ({"type": "object"}, ['{"a": [null, {"b": 1.5}]}'], ["[]"]),
    "no parameters": ({"type": "object", "properties": {}}, ["{}"], [keys("a")]),
    "key names": ({"type": "object", "propertyNames": {"enum": ["x"]}}, [keys("x")], [keys("y")]),
    "oneOf over required": (
        ABC | {"oneOf": [{"required": ["a"]}, {"required": ["b", "c"]}]},
        [keys("a"), keys("ab"), keys("bc")],
        [keys("abc"), keys("b"), "{}"],
    ),
    "oneOf over numbers": (
        {"oneOf": [INTEGER | {"maximum": 5}, INTEGER | {"minimum": 3}]},
        ["2", "6"],
        ["4"],
    ),
    "a discriminator": (
        {"oneOf": [record(t={"const": "a"}, n="integer"), record(t={"const": "b"}, n="string")]},
        ['{"t": "b", "n": ""}'],
        ['{"t": "a", "n": ""}'],
    ),
    "not required": (ABC | {"not": {"required": ["a", "b"]}}, [keys("ac")], [keys("ab")]),
    "not enum": ({"type": "string", "not": {"enum": ["a"]}}, ['"ab"'], ['"a"', r'"\u0061"']),
    "if": (
        ABC
        | {
            "if": {"properties": {"a": {"minimum": 1}}, "required": ["a"]},
            "then": {"required": ["b"]},
            "else": {"required": ["c"]},
        },
        [keys("ab"), '{"a": 0, "c": 1}'],
        [keys("ac"), keys("b")],
    ),
    "dependencies": (
        DRAFT7 | ABC | {"dependencies": {"a": ["b"], "b": {"required": ["c"]}}},
        [keys("abc"), keys("c")],
        [keys("ab"), keys("ac")],
    ),
    "allOf": (
        {"allOf": [record(a={"minimum": 1}), record(a={"maximum": 3}, b="null")]},
        ['{"a": 3, "b": null}'],
        ['{"a": 4, "b": null}', keys("a")],
    ),
    "unique items": (
        {"type": "array", "items": {"enum": [1, 2, "a"]}, "uniqueItems": True, "minItems": 2},
        ['["a", 1]', '[2, 1, "a"]'],
        ["[1, 1]", "[1]"],
    ),
    "item counts": (
        {"type": "array", "minItems": 2, "maxItems": 3},
        ["[1, 2]", "[1, 2, 3]"],
        ["[1]", "[1, 2, 3, 4]"],
    ),
    "tuples": (
        {"type": "array", "prefixItems": [INTEGER, {"type": "null"}], "items": False},
        ["[]", "[1, null]"],
        ["[null]", "[1, null, 1]"],
    ),
    "draft 4 tuples": (
        DRAFT4 | {"items": [INTEGER], "additionalItems": {"type": "null"}},
        ["[1, null]"],
        ["[1, 1]"],
    ),
    "draft 4, undeclared": (INTEGER | {"minimum": 1, "exclusiveMinimum": True}, ["2"], ["1"]),
    "64 bits": (
        INTEGER | {"minimum": -(2**63), "maximum": 2**63 - 1},
        [str(-(2**63)), str(2**63 - 1)],
        [str(2**63), str(-(2**63) - 1)],
    ),
    "a big constant": ({"const": 2**53 + 1}, [str(2**53 + 1)], [str(2**53)]),
    "a huge bound": ({"type": "number", "maximum": 1.7e308}, ["1.5", "-3"], ["1" * 400]),
    "runs of digits": (
        {"type": "number"},
        ["1" * 40, "6.02e23"],
        ["1" * 41, "0." + "1" * 21, "1e999"],
    ),
    "multipleOf": ({"type": "number", "multipleOf": 0.01}, ["0.07", "-3"], ["0.001"]),
    "enum with siblings": (
        {"enum": ["a", "bb", 1, {"k": [1]}], "minLength": 2},
        ['"bb"', "1", '{"k": [ 1 ]}'],
        ['"a"'],
    ),
    "lengths": (
        {"type": "string", "maxLength": 2},
        [r'"\"\n"', '"🍮é"', r'"\ud83c\udf6e"'],
        ['"abc"', r'"\ud83c"'],
    ),
    "ASCII digits": ({"type": "string", "pattern": r"^\d$"}, ['"1"'], ['"١"']),  # noqa: RUF001
    "odd keys": (
        record(**{'a"\\/\n天': "null"}),
        [json.dumps({'a"\\/\n天': None}, ensure_ascii=False)],
        ["{}"],
    ),
    "nullable": ({"type": "string", "enum": ["a"], "nullable": True}, ["null", '"a"'], ["1"]),
    "a nullable reference": (
        {
            "$ref": "#/components/schemas/N",
            "nullable": True,
            "components": {"schemas": {"N": record(n=INTEGER | {"nullable": True})}},
        },
        ["null", '{"n": null}'],
        ["1"],
    ),
    "a key named nullable": (record(nullable="boolean"), ['{"nullable": true}'], ["null"]),
    "recursion": (
        record(next={"anyOf": [{"$ref": "#"}, {"type": "null"}]}),
        ['{"next": {"next": null}}'],
        ['{"next": {}}'],
    ),
    "recursion with siblings": (
        {"properties": {"a": {"$ref": "#", "required": ["b"]}, "b": INTEGER}},
        ['{"a": {"b": 1}}'],
        ['{"a": {}}'],
    ),
    "anchors and ids": (
        {
            "$id": "https://example.com/a",
            "$ref": "b#n",
            "$defs": {"b": {"$id": "b", "$defs": {"n": INTEGER | {"$anchor": "n"}}}},
        },
        ["1"],
        ["null"],
    ),
    "an id used as a label": (
        DRAFT4
        | {
            "definitions": {"n": INTEGER},
            "properties": {"a": {"id": "a", "items": {"$ref": "#/definitions/n"}}},
        },
        ['{"a": [1]}'],
        ['{"a": [null]}'],
    ),
    "an impossible optional key": (
        {"properties": {"a": {"minLength": 2, "maxLength": 1}, "b": {}}},
        [keys("b")],
        ['{"a": "x"}'],
    ),
    "OpenAI's wrapper": ({"name": "n", "strict": True, "schema": INTEGER}, ["1"], ["{}"]),
    "a response_format": (
        {"type": "json_schema", "json_schema": {"name": "n", "schema": INTEGER}},
        ["1"],
        ["{}"],
    ),
    "Anthropic's tool": ({"name": "f", "description": "d", "input_schema": ABC}, ["{}"], ["1"]),
    "MCP's tool": ({"name": "f", "title": "F", "inputSchema": ABC}, ["{}"], ["1"]),
    "a oneOf branch of several types": (
        {"oneOf": [{"type": ["string", "object", "null"]}, record(a=INTEGER)]},
        ['"s"', "null"],
        ["1"],
    ),
    "a function": (
        {"type": "function", "function": {"name": "f", "parameters": ABC}},
        [keys("a")],
        ["1"],
    ),
}


@pytest.mark.parametrize("name", MASKED)
def test_masked(name):
    schema, allowed, forbidden = MASKED[name]
    constraint = compile_constraint(schema)
    mask = Mask(constraint.grammar)
    assert [text for text in allowed + forbidden if mask.matches(text.encode())] == allowed
    assert all(is_valid(constraint, text) for text in allowed)
    assert {keyword.enforcement for keyword in constraint.keywords} == {"masked"}


VALIDATED = {
    "uniqueItems": ({"type": "array", "uniqueItems": True}, "[1, 2]", "[1, 1]"),
    "contains": ({"type": "array", "contains": {"const": 1}}, "[2, 1]", "[2]"),
    "pattern": ({"type": "string", "pattern": r"^(?=.*\d)[a-z\d]+$"}, '"a1"', '"ab"'),
    "format": (DRAFT4 | {"type": "string", "format": "date"}, '"2024-02-29"', '"2023-02-29"'),
    "not": ({"type": "string", "not": {"pattern": "a"}}, '"b"', '"a"'),
    "oneOf": ({"oneOf": [{"pattern": "a"}, {"pattern": "b"}]}, '"a"', '"ab"'),
    "minProperties": ({"type": "object", "minProperties": 2}, keys("ab"), '{"a": 1, "a": 1}'),
    "patternProperties": (
        {"patternProperties": {"a": {"minimum": 1}, "b": {"maximum": 1}}},
        '{"ab": 1}',
        '{"ab": 2}',
    ),
}


@pytest.mark.parametrize("keyword", VALIDATED)
def test_validated_afterwards(keyword):
    schema, good, bad = VALIDATED[keyword]
    constraint = compile_constraint(schema)
    assert all(Mask(constraint.grammar).matches(text.encode()) for text in (good, bad))
    assert (is_valid(constraint, good), is_valid(constraint, bad)) == (True, False)
    assert enforcement(schema)[f"#/{keyword}"] == "validated"


def test_keywords_without_effect_are_reported():
    schema = DRAFT7 | {
        "properties": {
            "a": {"type": "string", "format": "colour", "maxlength": 3},
            "b": {"$ref": "#/properties/a", "minLength": 1},
        }
    }
    ignored = [path for path, how in enforcement(schema).items() if how == "ignored"]
    assert ignored == [
        "#/properties/a/format",
        "#/properties/a/maxlength",
        "#/properties/b/minLength",
    ]


@pytest.mark.parametrize(
    "text", ["1e999", "NaN", "1" * 5000, '{"a": 1, "\\u0061": 2}', "[" * 5000, "{"]
)
def test_validation_refuses_json_that_python_would_misread(text):
    assert not is_valid(compile_constraint({}), text)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"properties": {"a": {"type": "strnig"}}}, "#/properties/a/type: 'strnig' is not a type"),
        ({"type": "string", "pattern": "("}, "invalid at #/pattern"),
        ({"$ref": "#/$defs/gone"}, r"#/\$ref: '#/\$defs/gone' is not in this schema"),
        ({"$ref": "#"}, "refers to itself"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "older than draft 4"),
        ({"const": float("nan")}, "not a JSON value"),
        ({"const": "\ud800"}, "Unicode"),
        ({"properties": {1: {}}}, "must be a string"),
        ({"name": {"type": "string"}, "age": INTEGER}, "'name' is not a JSON Schema keyword"),
        ({"title": "Person", "age": "integer"}, "'age' is not a JSON Schema keyword"),
        (False, "No value satisfies"),
        ({"type": "string", "maxLength": 0, "not": {"const": ""}}, "only string is excluded"),
        (
            record(a=INTEGER | {"minimum": 2, "maximum": 1}),
            "#/properties/a: no integer lies between",
        ),
        (INTEGER | {"minimum": 1.2, "maximum": 1.8}, "no integer"),
        (INTEGER | {"minimum": 1, "maximum": 4, "multipleOf": 5}, "no multiple of 5"),
        ({"type": "string", "minLength": 3, "maxLength": 2}, "minLength 3 is above maxLength 2"),
        ({"type": "string", "pattern": "^abc$", "maxLength": 2}, "no string fits"),
        ({"type": "string", "enum": [1]}, "none of its enum"),
        ({"enum": []}, "none of its enum"),
        ({"allOf": [INTEGER, {"type": "string"}]}, "types exclude each other"),
        ({"required": ["a"], "additionalProperties": False}, "#/additionalProperties"),
        (record(a={"$ref": "#"}), "requires itself"),
        ({"items": {"enum": [1]}, "uniqueItems": True, "minItems": 2}, "only 1 items differ"),
        ({"prefixItems": [{}], "items": False, "minItems": 2}, "#/items"),
        (ABC | {"minProperties": 4, "additionalProperties": False}, "minProperties"),
        (
            ABC | {"required": ["a", "b"], "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
            "oneOf at # rules it out",
        ),
    ],
)
def test_an_unusable_schema_is_refused_with_path_and_cause(schema, message):
    with pytest.raises(ConstraintError, match=message):
        compile_constraint(schema)


@pytest.mark.parametrize(
    "schema", [{}, {"description": "Any.", "x-owner": "me"}, {"contentMediaType": "text/html"}]
)
def test_a_schema_of_annotations_allows_any_value(schema):
    assert compile_constraint(schema).parse("[1]") == [1]


@pytest.mark.parametrize("keyword", ["$ref", "$dynamicRef"])
def test_no_reference_reads_a_file(tmp_path, monkeypatch, keyword):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.json").write_text("{}")
    for reference in ("a.json", (tmp_path / "a.json").as_uri()):
        with pytest.raises(ConstraintError, match="never read a file"):
            compile_constraint({keyword: reference})


def test_no_reference_reads_the_network():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/schema"
        for schema in ({"$ref": url}, {"$defs": {"a": {"$ref": url}}}, {"$schema": url}):
            with suppress(ConstraintError):
                compile_constraint(schema)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_compiling_leaves_the_callers_schema_alone():
    schema = {"type": "string", "nullable": True}
    compile_constraint(schema)
    assert schema == {"type": "string", "nullable": True}


def test_number_bounds_are_exact():
    choose = random.Random(0)
    spellings = [
        "0",
        "1",
        "9",
        "10",
        "99",
        "101",
        "0.5",
        "0.05",
        "0.501",
        "9.9",
        "10.0",
        "10.01",
        "12345",
    ]
    numbers = spellings + [f"-{text}" for text in spellings[1:]]
    for _ in range(150):
        low, high = sorted(choose.sample(numbers, 2), key=Decimal)
        bounds = {
            choose.choice(["minimum", "exclusiveMinimum", "title"]): json.loads(low),
            choose.choice(["maximum", "exclusiveMaximum", "title"]): json.loads(high),
        }
        bounds.pop("title", None)
        schema = {"type": ["number", "null"], **bounds}
        mask, judge = (
            Mask(compile_constraint(schema).grammar),
            jsonschema.Draft202012Validator(schema),
        )
        for text in numbers:
            assert mask.matches(text.encode()) == judge.is_valid(json.loads(text)), (schema, text)


def random_schema(choose, depth=0):
    def sub():
        return random_schema(choose, depth + 1)

    leaves = [
        lambda: {"type": choose.choice(["integer", "string", "object", "array", "null"])},
        lambda: {"enum": choose.sample([0, 1, "a", "", None, True], 2)},
        lambda: {
            choose.choice(["minimum", "maximum", "minLength", "maxItems", "minProperties"]): 1
        },
        lambda: {"required": choose.sample("ab", choose.randint(1, 2))},
        lambda: {"dependentRequired": {"a": ["b"]}},
    ]
    branches = [
        lambda: {choose.choice(["allOf", "anyOf", "oneOf"]): [sub(), sub()]},
        lambda: {choose.choice(["not", "items", "additionalProperties"]): sub()},
        lambda: {"if": sub(), "then": sub(), "else": sub()},
        lambda: {"properties": {"a": sub(), "b": sub()}},
    ]
    makers = leaves + branches * (depth < 2)
    return choose.choice(makers)() | (choose.choice(makers)() if depth < 2 else {})


def test_where_every_keyword_is_masked_the_mask_allows_nothing_invalid():
    scalars = [0, 1, 2, 0.5, "", "a", "ab", None, True]
    values = [
        *scalars,
        [],
        [0, 1],
        {},
        *([v] for v in scalars),
        *({k: v} for k in "ab" for v in scalars),
    ]
    values += [{"a": v, "b": w} for v in scalars[::2] for w in scalars[1::2]]
    choose, checked = random.Random(0), 0
    for _ in range(400):
        schema = random_schema(choose)
        try:
            constraint = compile_constraint(schema)
        except ConstraintError as error:
            assert "No value satisfies" in str(error), schema  # noqa: PT017
            continue
        if all(keyword.enforcement == "masked" for keyword in constraint.keywords):
            checked += 1
            mask, judge = Mask(constraint.grammar), jsonschema.Draft202012Validator(schema)
            for value in values:
                assert judge.is_valid(value) or not mask.matches(json.dumps(value).encode()), (
                    schema,
                    value,
                )
    assert checked > 200


def test_wording_lists_fields_with_their_meaning():
    line = record(
        sku={"type": "string", "pattern": "^A"},
        qty=INTEGER | {"minimum": 1, "description": "In\nboxes."},
    )
    schema = record(state={"enum": ["new", "paid"]}, lines={"type": "array", "items": line})
    schema["properties"]["parent"] = {"anyOf": [{"$ref": "#"}, {"type": "null"}]}
    assert compile_constraint(schema | {"description": "An order"}).wording == (
        "these fields (An order):\n"
        '- state (one of "new", "paid")\n'
        "- lines (list of object)\n"
        "  - sku (string, matching ^A)\n"
        "  - qty (integer, at least 1): In boxes.\n"
        "- parent (object or null, optional): An order\n"
        "  - (the same fields as above)\n"
        "Where nothing is given or applies, do not guess: write null or leave an optional field "
        "out or leave a list empty."
    )


@pytest.mark.parametrize("draft", [{}, DRAFT4])
def test_a_malformed_schema_is_a_clear_error_wherever_it_stands(draft):
    choose = random.Random(0)
    keywords = sorted(VALUE_KEYWORDS | COMBINATORS | {"description", "nullable", "id", "$id"})
    junk = [
        None,
        True,
        -1,
        1.5,
        10**30,
        "",
        "#",
        "(",
        [],
        [1],
        ["a"],
        [{}],
        {},
        {"a": 1},
        {"a": {}},
        {"a": ["b"]},
    ]
    refused = 0
    for _ in range(400):
        part = {choose.choice(keywords): choose.choice(junk) for _ in range(choose.randint(1, 2))}
        # Meta-schemas do not look under `components`.
        hidden = {"$ref": "#/components/a", "components": {"a": part}}
        for schema in (part, hidden):
            try:
                compile_constraint(draft | schema)
            except ConstraintError:
                refused += 1
    assert 300 < refused < 800
