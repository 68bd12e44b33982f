"""Random JSON Schemas, and values for them. Every `choose` is a seeded `random.Random`.

The values are only likely to be valid: a validator has to say which are. But they always keep
within the narrowings of docs/constraints.md, so the mask must allow each one that is valid.
"""

import math

KEYS = ["a", "b", "name", "two words", "é", 'q"/~']
FREE_KEYS = ["x", "y1", "", "ab", "ü"]
SCALARS = [None, True, False, 0, 1, -3, 2.5, "", "a", "red", 'say "hi"', "é\\", "😀"]
LETTERS = 'ab Z0"\\/\té😀'
# Exact in binary, since python-jsonschema divides in floats. Not 0.25, for which the mask takes
# 1.50 but not 1.5.
STEPS = {"integer": [2, 3, 5], "number": [2, 0.5, 1.5]}
PATTERNS = {
    "^[a-c]+$": ["a", "abc", "cabba"],
    r"^[A-Z]{2}-\d{3}$": ["AB-120"],
    "^(red|green)?$": ["", "red", "green"],
    "ab": ["ab", "x ab é"],
    r"\.txt$": [".txt", 'a"b.txt'],
    "^(?!no)[a-z]{2,4}$": ["on", "yes", "nice"],
}
# Only those that python-jsonschema checks in full: for it, any text with an @ is an `email`.
FORMATS = {
    "date": ["2024-02-29", "1999-12-31"],
    "date-time": ["2024-02-29T23:59:59Z", "2001-01-01T00:00:00.5+05:30"],
    "time": ["08:30:00Z", "23:00:01-08:00"],
    "uuid": ["123e4567-e89b-12d3-a456-426614174000"],
    "ipv4": ["192.0.2.255", "198.51.100.0"],
    "ipv6": ["2001:db8::1", "2001:db8:0:0:0:0:2:ff"],
}
NODE = {"$ref": "#/$defs/node"}


def random_schema(choose):
    schema = choose.choice([_object, _object, _array, _union, _any])(choose, 2)
    if "$ref" not in keywords_in(schema):
        return schema
    link = choose.choice(
        [{"type": "array", "items": NODE}, {"anyOf": [NODE, {"type": "null"}]}, NODE]
    )
    node = {
        "type": "object",
        "properties": {"value": _scalar(choose), "next": link},
        "required": ["value", "next"][: choose.randint(1, 2)],
    }
    return schema | {"$defs": {"node": node}}


def _any(choose, depth):
    makers = [_scalar] * 5 + [_object, _array, _union, _reference] * (depth > 0)
    schema = choose.choice(makers)(choose, depth)
    # What `nullable` means beside `if` is defined nowhere.
    return schema | {"nullable": True} if "if" not in schema and choose.random() < 0.1 else schema


def _some(choose, chance, **keywords):
    return {name: value for name, value in keywords.items() if choose.random() < chance}


def _sizes(choose, unit):
    fewest = choose.randint(0, 2)
    most = max(0, fewest + choose.choice([-1, 0, 1, 1, 2, 2, 3, 3]))
    return _some(choose, 0.3, **{f"min{unit}": fewest, f"max{unit}": most})


def _reference(*_):
    return dict(NODE)


def _scalar(choose, _=0):
    return choose.choice([_number, _number, _string, _string, _literal])(choose)


def _literal(choose):
    values = [*SCALARS, [1, "a"], {"a": None}]
    return choose.choice(
        [
            {"type": choose.choice(["boolean", "null", ["boolean", "string"]])},
            {"const": choose.choice(values)},
            {"enum": choose.sample(values, 3)},
            {"type": "string", "enum": choose.sample(SCALARS, 6)},
        ]
    )


def _bounds(choose):
    low = choose.choice([-100, -7, -0.5, 0, 1, 2.25, 9, 95])
    return _some(
        choose,
        0.6,
        **{
            choose.choice(["minimum", "exclusiveMinimum"]): low,
            choose.choice(["maximum", "exclusiveMaximum"]): low + choose.choice([0, 1, 6, 15, 910]),
        },
    )


def _number(choose):
    kind = choose.choice(list(STEPS))
    schema = {"type": kind} | _bounds(choose)
    schema |= _some(choose, 0.3, multipleOf=choose.choice(STEPS[kind]))
    further = [
        {"allOf": [_bounds(choose), {"multipleOf": choose.choice(STEPS[kind])}]},
        {"not": choose.choice([{"enum": [0, 1]}, {"minimum": 2, "maximum": 10}])},
        {"oneOf": [{"minimum": 0}, {"maximum": 10}]},
        {"if": {"minimum": 5}, "then": {"multipleOf": 2}, "else": _bounds(choose)},
    ]
    return schema | choose.choice(further + [{}] * 8)


def _string(choose):
    schema = choose.choice(
        [
            _sizes(choose, "Length"),
            {"maxLength": choose.randint(1, 3), "not": {"enum": ["", "a"]}},
            _sizes(choose, "Length") | {"pattern": choose.choice(list(PATTERNS))},
            {"format": choose.choice(list(FORMATS))},
        ]
    )
    return {"type": "string"} | schema


def _array(choose, depth):
    items = _any(choose, depth - 1)
    prefix = [_any(choose, depth - 1) for _ in range(choose.randint(1, 3))]
    schema = choose.choice(
        [
            {"items": items},
            {"prefixItems": prefix, "items": choose.choice([False, items])},
            {"items": {"enum": choose.sample(SCALARS, choose.randint(1, 4))}, "uniqueItems": True},
            {"items": items, "uniqueItems": True},
        ]
    )
    return {"type": "array"} | schema | _sizes(choose, "Items")


def _record(choose, depth, keys):
    required = choose.sample(keys, choose.randint(0, len(keys)))
    properties = {key: _any(choose, depth - 1) for key in keys}
    return {"type": "object", "properties": properties, "required": required}


def _object(choose, depth):
    keys = choose.sample(KEYS, choose.randint(2, 3))
    first, second = ({"required": [key]} for key in keys[:2])
    further = [
        {"additionalProperties": False},
        {"additionalProperties": _scalar(choose)},
        {"additionalProperties": _scalar(choose)} | _sizes(choose, "Properties"),
        _sizes(choose, "Properties"),
        {choose.choice(["anyOf", "oneOf"]): [first, second]},
        {"not": {"required": keys[:2]}},
        {"if": first, "then": second},
        {},
    ]
    return _record(choose, depth, keys) | choose.choice(further)


def _union(choose, depth):
    keys = choose.sample(KEYS, 3)
    records = [_record(choose, depth, part) for part in (keys[:1], keys[1:])]
    match choose.randrange(4):
        case 0:
            return {"anyOf": [_any(choose, depth - 1) for _ in range(choose.randint(2, 3))]}
        case 1:
            scalars = [_number(choose), _string(choose), {"enum": choose.sample(SCALARS, 3)}]
            return {"oneOf": [*choose.choices(scalars, k=2), records[0]]}
        case 2:
            return {"allOf": records}
    for tag, record in enumerate(records):
        record["properties"]["kind"] = {"const": tag}
        record["required"].append("kind")
    return {"oneOf": records}


def keywords_in(schema):
    """All the keys at any depth. No property here has a keyword's name."""
    if isinstance(schema, dict):
        return set(schema) | keywords_in(list(schema.values()))
    return set().union(*map(keywords_in, schema)) if isinstance(schema, list) else set()


def without_nullable(schema):
    """The same schema in standard keywords."""
    if isinstance(schema, list):
        return list(map(without_nullable, schema))
    if not isinstance(schema, dict):
        return schema
    rest = {key: without_nullable(value) for key, value in schema.items() if key != "nullable"}
    if "nullable" not in schema:
        return rest
    return {"$defs": rest.pop("$defs", {}), "anyOf": [rest, {"type": "null"}]}


def random_value(choose, root):
    def value(schema, depth):
        if depth > 8 or (schema.get("nullable") and choose.random() < 0.3):
            return None
        if "$ref" in schema:
            return value(root["$defs"]["node"], depth + 1)
        if "const" in schema or "enum" in schema:
            return choose.choice(schema.get("enum") or [schema["const"]])
        if "type" not in schema and "allOf" in schema:
            return {k: v for part in schema["allOf"] for k, v in members(part, depth).items()}
        if "type" not in schema:
            return value(choose.choice(schema.get("anyOf") or schema["oneOf"]), depth)
        kind = schema["type"]
        match choose.choice(kind) if isinstance(kind, list) else kind:
            case "object":
                return members(schema, depth)
            case "array":
                return items(schema, depth)
            case "string":
                return _string_value(choose, schema)
            case "boolean":
                return choose.random() < 0.5
            case "null":
                return None
        return _number_value(choose, schema)

    def items(schema, depth):
        count = _size(choose, schema, "Items") if depth < 4 else schema.get("minItems", 0)
        layout = schema.get("prefixItems", []) + [schema["items"]] * count
        return [value(item, depth + 1) for item in layout[:count] if item]

    def members(schema, depth):
        properties, required = schema["properties"], schema["required"]
        keys = [key for key in properties if key in required or choose.random() < 0.6]
        if rest := schema.get("additionalProperties"):
            # Where keys are free, the mask often wants the required ones first.
            keys.sort(key=lambda key: key not in required)
            keys += choose.sample(FREE_KEYS, choose.randint(0, 2))
        # A combinator may require further keys, which must then keep their order too.
        elif not schema.keys() & {"anyOf", "oneOf", "not", "if"}:
            loose = [key for key in keys if key not in required]
            keys = [key for key in keys if key in required]
            for key in loose:
                keys.insert(choose.randint(0, len(keys)), key)
        return {key: value(properties.get(key, rest), depth + 1) for key in keys}

    return value(root, 0)


def _size(choose, schema, unit):
    fewest = schema.get(f"min{unit}", 0)
    return choose.randint(fewest, max(fewest, schema.get(f"max{unit}", 3)))


def _string_value(choose, schema):
    examples = PATTERNS.get(schema.get("pattern")) or FORMATS.get(schema.get("format"))
    if examples:
        return choose.choice(examples)
    return "".join(choose.choices(LETTERS, k=_size(choose, schema, "Length")))


def _number_value(choose, schema):
    """Often the first or last one that fits, where mistakes are."""
    step = schema.get("multipleOf", 1 if schema["type"] == "integer" else 0.125)
    first, last = math.ceil(schema.get("minimum", -120) / step), schema.get("maximum", 1100) // step
    if "exclusiveMinimum" in schema:
        first = schema["exclusiveMinimum"] // step + 1
    if "exclusiveMaximum" in schema:
        last = math.ceil(schema["exclusiveMaximum"] / step) - 1
    number = step * choose.choice([first, last, choose.randint(*sorted(map(int, (first, last))))])
    return int(number) if number == int(number) else number


def slightly_broken(choose, value):
    """The value with one small change, which may well leave it valid."""
    if isinstance(value, dict | list) and value and choose.random() < 0.7:
        changed = value.copy()
        place = choose.choice(list(value) if isinstance(value, dict) else range(len(value)))
        changed[place] = slightly_broken(choose, value[place])
        return changed
    other = choose.choice([*SCALARS, [], {}])
    match value:
        case dict():
            dropped = choose.choice([*value, None])
            fewer = {key: child for key, child in value.items() if key != dropped}
            changes = [fewer, value | {choose.choice(KEYS + FREE_KEYS): other}]
        case list():
            changes = [value[1:], value + value[-1:], [*value, other]]
        case str():
            changes = [value[:-1], value + "z", value.replace("2", "3")]
        case bool() | None:
            changes = [not value, int(bool(value))]
        case _:
            changes = [value - 1, value + 1, value + 0.125, float(value), str(value)]
    return choose.choice([*changes, other])
