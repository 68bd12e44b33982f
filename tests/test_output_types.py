"""Python types, regexes, choices and grammars."""

import enum
import json
import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID

import pytest
from pydantic import (
    UUID4,
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    NaiveDatetime,
)

from draftcast import Choice, ConstraintError, Grammar, OutputError, Regex, compile_constraint
from draftcast.constraints import InvalidValueError, Mask
from tests.toy import generate, says


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Rank(enum.IntEnum):
    FIRST = 1


class Limit(BaseModel):
    model_config = ConfigDict(json_schema_extra={"example": {"day": date(2020, 1, 1)}})
    most: float = math.inf
    usual: float = math.nan


def matching(pattern):
    return Annotated[str, Field(pattern=pattern)]


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: list[str] = []


class Aliased(BaseModel):
    model_config = ConfigDict(strict=True)
    first_name: str = Field(alias="firstName")
    born: date


@dataclass
class Tree:
    children: "list[Tree]"


URL = "https://de.wikipedia.org/wiki/München?a[]=1"
ID = "9f1c2d3e-4b5a-4c6d-8e7f-0a1b2c3d4e5f"
Pet = Annotated[Cat | Dog, Field(discriminator="kind")]


@pytest.mark.parametrize(
    ("output_type", "text", "value"),
    [
        (bool, "true", True),
        (str, '"a"', "a"),
        (int | None, "null", None),
        (Literal["a", 1], "1", 1),
        (Colour, '"blue"', Colour.BLUE),
        (set[int], "[2, 1]", {1, 2}),
        (frozenset[Colour], '["blue"]', frozenset([Colour.BLUE])),
        (tuple[int, str], '[1, "a"]', (1, "a")),
        (dict[int, Colour], '{"7": "red"}', {7: Colour.RED}),
        (dict[Colour, int], '{"red": 7}', {Colour.RED: 7}),
        (dict[Rank, int], '{"1": 7}', {Rank.FIRST: 7}),
        (tuple[Rank, dict[Rank, int]], '[1, {"1": 7}]', (Rank.FIRST, {Rank.FIRST: 7})),
        (set[str], '["a", "b", "a"]', {"a", "b"}),
        (frozenset[int] | None, "[1, 1]", frozenset([1])),
        (matching(r"^[\w ]+$"), '"José Müller"', "José Müller"),
        (matching(r"^\w+\W\w$"), '"Zoë-É"', "Zoë-É"),
        (dict[matching(r"^\w+$"), int], '{"é": 1}', {"é": 1}),
        (matching(re.compile("^[a-z]+$", re.I)), '"McDonald"', "McDonald"),
        (matching(re.compile("^a . b$", re.S | re.X)), '"a\\nb"', "a\nb"),
        (HttpUrl, f'"{URL}"', HttpUrl(URL)),
        (timedelta, '"PT1.5H"', timedelta(minutes=90)),
        (timedelta, '"PT1H30S"', timedelta(hours=1, seconds=30)),
        (timedelta, '"-P1DT0.5S"', -timedelta(days=1, seconds=0.5)),
        (Annotated[int, BeforeValidator(abs), Field(ge=1)], "-2", 2),
        (Annotated[int, AfterValidator(abs), Field(ge=1)], "-2", 2),
        (Annotated[int | float, Field(ge=0, le=math.inf)], "0.5", 0.5),
        (Limit, '{"most": 2, "usual": 1}', Limit(most=2, usual=1)),
        (Decimal, '"12345678901234567.10"', Decimal("12345678901234567.10")),
        (UUID4, f'"{ID}"', UUID(ID)),
        (Path, '"a/b.txt"', Path("a/b.txt")),
        (datetime, '"2024-03-01T10:00:00"', datetime(2024, 3, 1, 10)),
        (datetime, '"2024-03-01T10:00:00Z"', datetime(2024, 3, 1, 10, tzinfo=UTC)),
        (NaiveDatetime, '"2024-03-01 10:00"', datetime(2024, 3, 1, 10)),
        (time, '"09:30"', time(9, 30)),
        (timedelta, '"PT2H"', timedelta(hours=2)),
        (
            Aliased,
            '{"firstName": "A", "born": "2000-01-02"}',
            Aliased(firstName="A", born=date(2000, 1, 2)),
        ),
        (Pet, '{"kind": "dog"}', Dog(kind="dog")),
        (Tree, '{"children": [{"children": []}]}', Tree([Tree([])])),
        (Regex(r"\A[A-Z]{2}/\d+\Z"), "KT/48", "KT/48"),
        (Regex(r"(?i)(?P<w>ab)+"), "aBAb", "aBAb"),
        (Regex(r"(?=.*\d)\w+\b"), "a1", "a1"),
        (Choice("", "a"), "", ""),
        (Choice(['a"b', "天", "x\\y\n"]), "x\\y\n", "x\\y\n"),
        (Grammar('start: NUMBER ("+" NUMBER)*\n%import common.NUMBER'), "1+2.5", "1+2.5"),
        (Grammar('root ::= digits "1"\ndigits ::= [0-9]+'), "21", "21"),
    ],
)
def test_values(output_type, text, value):
    result = generate(says(text), output_type)
    assert (result.value, type(result.value), result.interventions) == (value, type(value), ())
    shown = result.to_dict()["value"]
    assert (
        compile_constraint(output_type).parse(json.dumps(shown) if result.is_json else shown)
        == value
    )


@pytest.mark.parametrize(
    ("output_type", "text", "message"),
    [
        (Annotated[Decimal, Field(gt=1)], '"0.5"', "greater than 1"),
        (
            Annotated[list[str], Field(json_schema_extra={"uniqueItems": True})],
            '["a", "a"]',
            "non-unique",
        ),
        (Annotated[set[str], Field(min_length=2)], '["a", "a"]', "at least 2 items"),
        (Annotated[int, BeforeValidator(abs), Field(ge=3)], "2", "greater than or equal to 3"),
        (Regex(r"(?=.*\d)\w+"), "ab", "regular expression"),
    ],
)
def test_what_is_not_masked_is_validated(output_type, text, message):
    with pytest.raises(OutputError, match=message):
        generate(says(text), output_type)


@pytest.mark.parametrize(
    ("output_type", "allowed", "forbidden"),
    [
        (Annotated[int | float, Field(ge=0, lt=9)], ["0", "8.5"], ["-1", "9"]),
        (Annotated[int | float | None, Field(gt=0)], ["null", "1"], ["0"]),
        (Annotated[float, Field(ge=Decimal("0.5"))], ["0.5"], ["0.4"]),
        (dict[Rank, int], ['{"1": 1}'], ['{"2": 1}']),
        (dict[Literal["a", 1], int], ['{"a": 1}'], ['{"1": 1}']),
        (matching(r"^\w+$"), ['"é"'], ['"€"']),
        (matching(re.compile(r"^\w+$", re.A)), ['"e"'], ['"é"']),
        (HttpUrl, ['"http://a.de"'], ['"a.de"', '"http://a.de is it"']),
        (timedelta, ['"P1Y2W"'], ['"P"', '"PT"', '"PT1.5H3M"']),
        (set[Colour], ['["red"]'], ['["red", "red"]']),
    ],
)
def test_the_mask_follows_the_type(output_type, allowed, forbidden):
    mask = Mask(compile_constraint(output_type).grammar)
    assert [text for text in allowed + forbidden if mask.matches(text.encode())] == allowed


def test_a_set_is_known_by_its_keyword():
    assert "uniqueItems" in {keyword.name for keyword in compile_constraint(set[str]).keywords}


def test_descriptions_inside_a_union_reach_the_model():
    minutes = Annotated[int, Field(description="In minutes.")]
    assert "In minutes." in compile_constraint(minutes | None).wording
    codes = {"oneOf": [{"const": "A", "description": "Urgent."}, {"const": "B"}]}
    assert "A: Urgent." in compile_constraint(codes).wording


def test_a_union_is_worded_form_by_form():
    assert (
        'Dog:\n- kind ("dog")\n- tricks (list of string, optional)'
        in compile_constraint(Pet).wording
    )


@pytest.mark.parametrize(
    ("source", "allowed", "forbidden"),
    [
        ('root ::= ("ab" | "a") "bc"', ["abc", "abbc"], ["ab"]),
        (
            '# note\nroot ::= (\n  "a" | # why\n  start\n){2,3}\nstart ::= "#"',
            ["a#", "aaa"],
            ["a", "aaaa"],
        ),
        (r'root ::= [^"\]a-c\x00-\x1F] "\u00e9\"" .', ['/é"\n'], ['bé"x', ']é"x']),
        ('root ::= a-b a_b\na-b ::= [+&&-]\na_b ::= | "x"', ["&", "-x"], [",", "x"]),
        ('root ::= "ab"* ""', ["", "abab"], ["abb"]),
    ],
)
def test_gbnf_keeps_its_language(source, allowed, forbidden):
    mask = Mask(compile_constraint(Grammar(source)).grammar)
    assert [text for text in allowed + forbidden if mask.matches(text.encode())] == allowed


def test_a_lark_grammar_may_quote_the_gbnf_sign():
    assert compile_constraint(Grammar('start: "a ::= b"')).parse("a ::= b") == "a ::= b"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Regex("(a"), "regex is broken"),
        (lambda: Regex(r"(a)\1"), "backreferences"),
        (lambda: Regex("(?=a"), "regex is broken"),
        (lambda: Choice(), "at least one"),
        (lambda: Choice(1, 2), "string"),
        (lambda: Grammar("start: missing"), "missing"),
        (lambda: Grammar(""), "grammar is broken"),
        (lambda: Grammar('a ::= "a"'), "no `root`"),
        (lambda: Grammar('root ::= "a"\nb ::= c'), "line 2: the rule 'c' is not defined"),
        (lambda: Grammar('root ::= ("a"'), "not closed"),
        (lambda: dict[Literal[1, 2], str], "no JSON key as 1"),
        (lambda: dict[enum.Enum("Plain", "A"), str], "no JSON key as 1"),
        (lambda: "integer", "not an output type"),
        (lambda: ["a", "b"], "Choice"),
        (lambda: re.compile("a"), "Regex"),
        (lambda: Cat(kind="cat", lives=9), "not an output type"),
        (lambda: type("Opaque", (), {}), "cannot be an output type"),
    ],
)
def test_broken_constraints_name_their_cause(make, message):
    with pytest.raises(ConstraintError, match=message):
        compile_constraint(make())


@pytest.mark.parametrize(
    "pattern",
    ["(?x) a b # c (\n [ #] d", "(?ix) A B \\  D", "a(?x: b\n) d", "(?x) a b (?-x: ) d  # end"],
)
def test_a_verbose_regex_means_what_python_means(pattern):
    constraint = compile_constraint(Regex(pattern))
    assert re.fullmatch(pattern, "ab d")
    assert constraint.parse("ab d") == "ab d"
    with pytest.raises(InvalidValueError):
        constraint.parse("a b d")
