"""Random JSON Schemas, among them broken, deep, wide and exponential ones."""

import json

from tests.fuzz import texts

TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"]
NUMBERS = [0, 1, 2, 3, -1, 0.5, 0.1, 64, 65, 1e-300, 1e308, -1e308, 2**63, 10**40, 1.0, 5e-324]
KEYS = ["a", "b", "", "a/b~", "$ref", "type", "é\n", "\0"]
FORMATS = ["date", "time", "date-time", "uuid", "email", "uri", "regex", "ipv6", "decimal number"]
DRAFTS = ["draft-04", "draft-06", "draft-07", "draft/2019-09", "draft/2020-12"]
REFERENCES = ["#", "#/$defs/a", "#/$defs/a", "#/properties/a", "#/components/a", "#x", "a.json"]


def value(random, depth=2):
    kind = random.randrange(6 if depth else 4)
    if kind < 4:
        return random.choice([NUMBERS, KEYS, TYPES, [True, False, None]][kind])
    items = [value(random, depth - 1) for _ in range(random.randint(0, 3))]
    return items if kind == 4 else {random.choice(KEYS): item for item in items}


def subschema(random, scale, depth):
    if depth == 0 or random.random() < 0.1:
        return random.choice([True, False, {}, *({"type": name} for name in TYPES)])

    def one():
        return subschema(random, scale, depth - 1)

    def keys():
        return random.sample(KEYS, random.randint(0, 3))

    makers = {
        "type type": lambda: random.choice([*TYPES, random.sample(TYPES, 2)]),
        "items additionalItems contains not if then else additionalProperties propertyNames "
        "unevaluatedItems unevaluatedProperties": one,
        "allOf anyOf oneOf prefixItems": lambda: [one() for _ in range(random.randint(1, 3))],
        "properties properties dependentSchemas dependencies $defs": lambda: {
            key: one() for key in keys()
        },
        "patternProperties": lambda: {texts.pattern(random, scale, 1): one()},
        "required": keys,
        "dependentRequired dependencies": lambda: {key: keys() for key in keys()},
        "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf": lambda: random.choice(
            NUMBERS
        ),
        "minLength maxLength minItems maxItems minProperties maxProperties minContains": lambda: (
            random.choice([0, 1, 2, 3, 65, 1.0, 20 * scale, 2**63])
        ),
        "enum enumNames x-enum-varnames": lambda: [value(random) for _ in range(3)],
        "const default": lambda: value(random),
        "pattern": lambda: texts.regex(random, scale),
        "format": lambda: random.choice(FORMATS),
        "$ref $ref $ref $dynamicRef $id": lambda: random.choice(REFERENCES),
        "uniqueItems nullable x-quote": lambda: True,
        "title description": lambda: random.choice(KEYS),
    }
    choices = [(name, make) for names, make in makers.items() for name in names.split()]
    return {
        name: value(random) if random.random() < 0.03 else make()
        for name, make in random.sample(choices, random.randint(1, 4))
    }


def enlarged(random, scale, inner):
    count = texts.size(random, scale)
    link = random.choice(
        [
            lambda to: {"allOf": [to, to]},
            lambda to: {"oneOf": [to, {"not": to}]},
            lambda to: {"items": to},
            lambda to: {"properties": {"a": to, "b": to}, "required": ["a"]},
            lambda to: {"anyOf": [{"items": to}, {"items": to, "maxItems": 3}]},
        ]
    )
    depth = min(count, 600)
    chain = {str(n): link({"$ref": f"#/$defs/{n + 1}"}) for n in range(depth)}
    shared = {"$ref": "#/$defs/a"}
    return random.choice(
        [
            {"$ref": "#/$defs/0", "$defs": chain | {str(depth): inner}},
            {random.choice(["prefixItems", "allOf", "oneOf"]): [shared] * count},
            {"properties": {f"k{n}": shared for n in range(count)}},
        ]
    )


def schema(random, scale):
    root = subschema(random, scale, 3)
    if random.random() < 0.08:
        root = enlarged(random, scale, root)
    if isinstance(root, dict):
        if isinstance(root.setdefault("$defs", {}), dict):
            root["$defs"]["a"] = subschema(random, scale, 2)
        # No meta-schema checks what stands here.
        root["components"] = {"a": subschema(random, scale, 2)}
        if random.random() < 0.4:
            root["$schema"] = f"http://json-schema.org/{random.choice(DRAFTS)}/schema"
    text = json.dumps(root)
    return texts.damage(random, text, scale) if random.random() < 0.1 else text
