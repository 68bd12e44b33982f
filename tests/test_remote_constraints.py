"""Schemas, regexes and grammars as they are written for a server."""

import re

import pytest

from draftcast import Grammar, Regex, compile_constraint
from draftcast.constraints.schema.portable import is_strict, to_schema
from draftcast.engines.remote.formats import for_sglang, for_vllm
from tests.conftest import record


def portable(schema):
    return to_schema(compile_constraint(schema).root)


def test_no_length_of_a_string_is_sent():
    schema = portable(record(s={"type": "string", "minLength": 1, "maxLength": 200}))
    assert schema["properties"]["s"] == {"type": "string"}


def test_a_schemas_pattern_keeps_digits_in_a_class():
    assert portable({"type": "string", "pattern": r"^[\d.]+-\d$"})["pattern"] == "^[0-9.]+-[0-9]$"


def nested(levels):
    return record(a=nested(levels - 1)) if levels else {"type": "null"}


def labels(count, size=4):
    return record(a={"enum": [f"{n:0{size}}" for n in range(count)]})


@pytest.mark.parametrize(
    ("within", "beyond"),
    [
        (labels(1000), labels(1001)),
        (labels(250, 61), labels(251, 60)),
        (labels(200, 599), labels(200, 600)),
        (nested(10), nested(11)),
        (record(a={"type": "array", "items": nested(1)}), record(a={"type": "object"})),
    ],
    ids=["labels", "a long enum", "characters", "levels", "free keys"],
)
def test_strict_mode_is_asked_for_only_within_its_limits(within, beyond):
    assert (is_strict(portable(within)), is_strict(portable(beyond))) == (True, False)


def test_strict_mode_counts_keys():
    def keys(count):
        names = list(map(str, range(count)))
        return {"properties": {name: {"type": "null"} for name in names}, "required": names}

    assert (is_strict(keys(5000)), is_strict(keys(5001))) == (True, False)


REGEXES = [
    (r"[\d.]+", ["1.2"], ["1x]]"]),
    (r"[^\d]\D[\D1]", ["aé1"], ["1aa", "a1a", "aa2"]),
    (r"\w+", ["José_1"], ["a b"]),
    (r"[\w-]{2}", ["é-"], ["!!"]),
    (r"(?i)sel[a-c]\.", ["SelB."], ["seld.", "selax"]),
    (r"a(?i:b(?-i)c)d(?i)é", ["aBcdÉ"], ["Abcdé", "abCdé", "abcDé"]),
    (r"((?i)a)b", ["Ab"], ["AB"]),
    (r"(?s)a.b", ["a\nb"], ["ab"]),
    (r"\p{Lu}\pL", ["Éa", "Aé"], ["aa", "A1"]),
    (r"(?P<x>a)(?:b)[[:digit:]]\x{41}", ["ab1A"], ["abxA"]),
    ("(?x) a b # c", ["ab"], ["a b", "abc"]),
]


@pytest.mark.parametrize(("pattern", "good", "bad"), REGEXES)
def test_a_regex_for_xgrammar_means_the_same_to_a_plain_ascii_engine(pattern, good, bad):
    constraint = compile_constraint(Regex(pattern))
    sent = for_sglang(constraint).fields["regex"]
    assert "(?" not in sent
    assert [constraint.parse(text) for text in good] == good
    assert [text for text in good + bad if re.fullmatch(sent, text, re.ASCII)] == good


def test_vllm_gets_the_same_but_for_properties_which_it_enforces_exactly():
    sent = [for_vllm(compile_constraint(Regex(p))).fields for p in (r"(?i)a", r"\p{Greek}")]
    assert [fields["structured_outputs"]["regex"] for fields in sent] == ["[Aa]", r"\p{Greek}"]


@pytest.mark.parametrize(
    ("source", "sent"),
    [
        ('root ::= . "." [.] # .', 'root ::= [\\u0000-\\U0010FFFF] "." [.] # .'),
        (
            'start: /(?i)a/ "/(?i)/" /b/i /[\\d.]/ // /(?i)/',
            'start: /[Aa]/ "/(?i)/" /[Bb]/ /[0-9.]/ // /(?i)/',
        ),
    ],
)
def test_a_grammars_regexes_are_respelled_and_its_strings_are_not(source, sent):
    assert for_sglang(compile_constraint(Grammar(source))).fields == {"ebnf": sent}
