"""The model is told all that a type says, and the value gets the type that was meant."""

import json
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import IntEnum
from typing import Annotated, Literal, NamedTuple, NotRequired, TypedDict

import pytest
from pydantic import (
    AfterValidator,
    AliasPath,
    BaseModel,
    BeforeValidator,
    Field,
    HttpUrl,
    NaiveDatetime,
    field_validator,
)
from typing_extensions import TypeAliasType

from draftcast import InputError, OutputError, Tools, compile_constraint
from draftcast.constraints import InvalidValueError, Mask
from tests.conftest import record
from tests.toy import generate, says


class Status(IntEnum):
    DELIVERED = 0
    RETURNED = 2


class Cancel(BaseModel):
    """Stop an order."""

    order: int


@dataclass
class Track:
    order: int
    since: date | None = None


class Step(BaseModel, frozen=True):
    action: Cancel | Track


class Film(BaseModel):
    length: Annotated[int, "in minutes"] | None = Field(alias="runTime")


class Node(TypedDict):
    size: Annotated[int, "in bytes"]
    children: NotRequired[list["Node"]]


class Urgency(IntEnum):
    """1 only if the site is down."""

    HIGH = 1


class Ticket(BaseModel):
    urgency: Urgency = Field(description="How soon")
    undo: Cancel = Field(description="What to undo.")


class Point(NamedTuple):
    lon: Annotated[float, Field(description="east")]
    status: Status


Clean = Annotated[int, BeforeValidator(int)]
Age = TypeAliasType("Age", Annotated[Clean, Field(ge=18, le=99)])


@pytest.mark.parametrize(
    ("output_type", "told"),
    [
        (Status, "0 (DELIVERED), 2 (RETURNED)"),
        ({"oneOf": [{"const": "q1", "title": "Pay"}, {"const": "q2"}]}, '"q1" (Pay)'),
        ({"enum": [1, 2], "enumNames": ["Low", "High"]}, "2 (High)"),
        (dict[Literal["DE", "PT"], int], 'any name that is one of "DE", "PT"'),
        (date, "YYYY-MM-DD"),
        (datetime, "UTC offset"),
        ({"type": "string", "format": "sku", "pattern": "^K[0-9]$"}, "sku, matching ^K[0-9]$"),
        (Annotated[Decimal, Field(gt=0, decimal_places=2)], "above 0, at most 2 decimal places"),
        (Annotated[int, "in minutes"], "in minutes"),
        (Film, "runTime (integer or null): in minutes"),
        (Node, "in bytes"),
        (Cancel | Track, "Cancel: Stop an order."),
        (Annotated[Clean, Field(ge=18, le=99)], "an integer, at least 18, at most 99."),
        (Annotated[int, AfterValidator(abs), Field(gt=1)], "an integer, above 1."),
        (Annotated[Clean | None, Field(ge=1)], "an integer, at least 1 or null"),
        (list[Age], "list of integer, at least 18, at most 99."),
        (Annotated[int | float, Field(ge=0)], "integer, at least 0 or number, at least 0"),
        (Annotated[date, Field(ge=date(2020, 1, 1))], "YYYY-MM-DD, at least 2020-01-01."),
        (Annotated[timedelta, Field(le=timedelta(hours=2))], "PnDTnHnM, at most PT2H."),
        (Annotated[str, Field(pattern=r"^[\w]\w\W$")], r"matching ^[\w]\w\W$."),
        (HttpUrl, "a string, uri, 1 to 2083 characters."),
        (set[str], "list of string, no repeats"),
        (dict[Status, int], 'one of "0" (DELIVERED), "2" (RETURNED)'),
        (Ticket, "How soon. 1 only if the site is down."),
        (Ticket, "What to undo. Stop an order."),
        (Point, "[Lon: number (east), Status: one of 0"),
        (tuple[Annotated[int, Field(description="from")], int], "[integer (from), integer]"),
        ({"patternProperties": {"^a": {}, "^n": {"type": "integer"}}}, "matching ^n (integer)"),
        (int | None, "write null"),
        (Node, "leave an optional field out or leave a list empty"),
    ],
)
def test_the_wording_says_it(output_type, told):
    assert told in compile_constraint(output_type).wording


def test_the_wording_offers_only_what_the_type_has():
    assert "offset" not in compile_constraint(NaiveDatetime).wording
    assert "guess" not in compile_constraint(record(n="integer")).wording


@pytest.mark.parametrize("kind", [Cancel, Track])
def test_classes_with_the_same_fields_are_told_apart_by_name(kind):
    value = {"class": kind.__name__, "order": 5}
    assert generate(says(json.dumps(value)), Cancel | Track).value == kind(order=5)
    steps = generate(says(json.dumps([{"action": value}])), list[Step]).value
    assert steps == [Step(action=kind(order=5))]


def test_classes_that_their_fields_tell_apart_need_no_name():
    assert generate(says('{"order": 5}'), Cancel | Film).value == Cancel(order=5)


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    age: Annotated[int, AfterValidator(lambda age: date(2000, 1, age).day)]


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    age: int


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]


@pytest.mark.parametrize("union", [Pet, Cat | Dog])
def test_a_tag_with_a_default_is_required_in_a_union(union):
    constraint = compile_constraint(union)
    assert 'Dog:\n- kind ("dog")\n- age (integer)' in constraint.wording
    assert not Mask(constraint.grammar).matches(b'{"age": 1}')
    assert generate(says('{"kind": "dog", "age": 1}'), union).value == Dog(age=1)
    both = compile_constraint(tuple[union, Cat]).parse('[{"kind": "dog", "age": 1}, {"age": 2}]')
    assert both == (Dog(age=1), Cat(age=2))


class Kitten(Cat):
    pass


class Litter(BaseModel):
    age: int
    young: list[Cat | Kitten]


class Owner(BaseModel):
    kind: Literal["age"]
    age: int
    cat: Cat


@pytest.mark.parametrize(
    ("output_type", "value", "path"),
    [
        (Litter, {"age": 0, "young": [{"class": "Kitten", "age": 0}]}, ("young", 0, "age")),
        (dict[str, Pet], {"a": {"kind": "cat", "age": 0}}, ("a", "age")),
        (list[Cat | int], [1, {"age": 0}], (1, "age")),
        (
            Annotated[Owner | Dog, Field(discriminator="kind")],
            {"kind": "age", "age": 0, "cat": {"age": 0}},
            ("cat", "age"),
        ),
    ],
)
def test_an_error_in_a_union_has_the_values_path(output_type, value, path):
    with pytest.raises(InvalidValueError) as caught:
        compile_constraint(output_type).parse(json.dumps(value))
    assert caught.value.paths[0] == path


def test_a_field_with_an_alias_path_gets_its_value():
    class Customer(BaseModel):
        city: str = Field("", validation_alias=AliasPath("address", "city"))

    assert generate(says('{"city": "Ulm"}'), Customer).value.city == "Ulm"


def test_a_typed_dict_from_typing():
    value = [{"size": 1, "children": [{"size": 2}]}, None]
    assert generate(says(json.dumps(value)), list[Node | None]).value == value


class Pick(BaseModel):
    name: str

    @field_validator("name")
    @classmethod
    def is_known(cls, name, info):
        assert name in info.context["names"], "it is not on the list"
        return name


def test_validators_get_the_context():
    def choose(pick: Pick): ...

    model, known = says('{"name": "a"}'), {"validation_context": {"names": ["a"]}}
    assert generate(model, Pick, **known).value.name == "a"
    call = {"calls": [{"name": "choose", "arguments": {"pick": {"name": "a"}}}]}
    assert generate(says(json.dumps(call)), Tools([choose]), **known).value.calls
    with pytest.raises(OutputError, match="not on the list"):
        generate(model, Pick, validation_context={"names": []})
    with pytest.raises(InputError, match="validation_context"):
        generate(model, Pick)
