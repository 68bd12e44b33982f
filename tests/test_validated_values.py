"""Records and the commands give the value that the user's validators made."""

import json
from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field

from draftcast import Tools
from draftcast.files import dump_json, exact_number
from tests.conftest import json_lines
from tests.toy import generate, says

Masked = Annotated[str, AfterValidator(lambda card: {"4": "****"}[card[0]] + card[-2:])]


class Payment(BaseModel):
    card: Masked


class Cat(BaseModel):
    age: int


class Dog(BaseModel):
    age: int


class Bill(BaseModel):
    total: Decimal = Field(alias="Total")
    rate: float
    due: date | None = None


def pay(card: Masked):
    """Pays."""


SCHEMA = "--schema", "tests.test_validated_values:Payment"
DIGITS = "12345678901234567.89"


def test_generate_prints_the_masked_value(cli):
    arguments = "generate", '{"card": "411122"}', *SCHEMA
    assert cli(*arguments).out == '{"card": "****22"}\n'
    found = json.loads(cli(*arguments, "--json").out)
    assert found["value"] == found["candidates"][0]["value"] == {"card": "****22"}


def test_batch_writes_the_masked_value_and_records_a_validators_crash(cli, tmp_path):
    rows = [{"prompt": json.dumps({"card": card})} for card in ("9", "411122")]
    (tmp_path / "in.json").write_text(json.dumps(rows))
    assert cli("batch", "in.json", "-o", "out.csv", *SCHEMA).code == 1
    crashed, good = json_lines(tmp_path / "out.csv.jsonl")
    assert (crashed["error"], good["value"]) == ("KeyError: '9'", {"card": "****22"})
    assert (tmp_path / "out.csv").read_text().rsplit(",", 2)[0].endswith('"****22",""')


@pytest.mark.parametrize(
    ("output_type", "text", "expected"),
    [
        (
            Bill,
            f'{{"Total": "0.0000001", "rate": {DIGITS}}}',
            f'{{"Total": "0.0000001", "rate": {DIGITS}, "due": null}}',
        ),
        (Annotated[Decimal, AfterValidator(lambda n: round(n, 1))], '"1.26"', '"1.3"'),
        (
            Annotated[list[Cat | Dog], AfterValidator(lambda pets: pets[::-1])],
            '[{"class": "Cat", "age": 1}, {"class": "Dog", "age": 2}]',
            '[{"class": "Dog", "age": 2}, {"class": "Cat", "age": 1}]',
        ),
        (
            Tools([pay], "required"),
            '{"calls": [{"name": "pay", "arguments": {"card": "411122"}}]}',
            '{"calls": [{"name": "pay", "arguments": {"card": "****22"}}]}',
        ),
    ],
)
def test_the_record_keeps_the_outputs_form(output_type, text, expected):
    result = generate(says(text), output_type, mend=False)
    assert dump_json(result.to_dict(exact_number)["value"]) == expected
    assert json.loads(json.dumps(result.to_dict()))["value"] == json.loads(expected)
