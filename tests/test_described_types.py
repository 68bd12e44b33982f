"""The model is told all that a type says, and the value gets the type that was meant."""

import json
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import IntEnum
from typing import Annotated, Literal, NotRequired, TypedDict

import pytest
from pydantic import AliasPath, BaseModel, Field, NaiveDatetime, field_validator

from draftcast import InputError, OutputError, Tools, compile_constraint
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
