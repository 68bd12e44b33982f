"""What must hold for any schema, on seeded random ones. python-jsonschema is the judge."""

import json
import random
from collections import Counter, namedtuple

import pytest
from jsonschema import Draft202012Validator

from draftcast import ConstraintError, OutputError, compile_constraint
from draftcast.constraints import InvalidValueError
from draftcast.constraints.matcher import Matcher
from draftcast.constraints.schema.portable import to_schema
from tests.random_schemas import (
    FORMATS,
    keywords_in,
    random_schema,
    random_value,
    slightly_broken,
    without_nullable,
)
from tests.toy import noise, running

SCHEMAS, VALUES, WALKS, LONGEST_WALK = 240, 8, 2, 300
LAYOUTS = [{}, {"separators": (",", ":")}, {"indent": 2}, {"indent": "\t"}]

# It has either a `constraint` or a `refusal`. Its `values` keep within the mask's narrowings.
Case = namedtuple("Case", "schema constraint refusal judge values broken")
Walk = namedtuple("Walk", "case text end")


def judge_of(schema):
    return Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)


def is_accepted(constraint, text):
    try:
        constraint.parse(text)
    except InvalidValueError:
        return False
    return True


def random_case(seed):
    choose = random.Random(seed)
    schema = random_schema(choose)
    drawn = [random_value(choose, schema) for _ in range(VALUES)]
    values = list({json.dumps(value): value for value in drawn}.values())
    broken = [slightly_broken(choose, choose.choice(values)) for _ in range(VALUES)]
    constraint = refusal = None
    try:
        constraint = compile_constraint(schema)
    except ConstraintError as error:
        refusal = str(error)
    except Exception as error:
        error.add_note(f"The schema: {schema}")
        raise
    return Case(schema, constraint, refusal, judge_of(without_nullable(schema)), values, broken)


def walk(choose, mask):
    """A text, and how it ended: "complete", "stuck" or "unfinished"."""
    text = bytearray()
    while len(text) < LONGEST_WALK:
        try:
            allowed = mask.allowed()
        except ConstraintError:
            return bytes(text), "stuck"
        options = [byte for byte in range(256) if allowed[byte]]
        if mask.is_complete() and (not options or choose.random() < 0.3):
            return bytes(text), "complete"
        if not options:
            return bytes(text), "stuck"
        # An even choice would hardly ever leave a string.
        closers = [byte for byte in b'",]}' if allowed[byte]]
        text.append(choose.choice(closers if closers and choose.random() < 0.4 else options))
        mask.consume(text[-1:])
    return bytes(text), "unfinished"


@pytest.fixture(scope="module")
def cases():
    return [random_case(seed) for seed in range(SCHEMAS)]


@pytest.fixture(scope="module")
def usable(cases):
    return [case for case in cases if case.constraint]


@pytest.fixture(scope="module")
def walks(usable):
    choose, found = random.Random(0), []
    for case in usable:
        mask = Matcher(case.constraint.grammar)
        found += [Walk(case, *walk(choose, mask.after([]))) for _ in range(WALKS)]
    return found


def test_each_keyword_stands_in_schemas_that_have_valid_values(usable):
    uses = Counter()
    for case in usable:
        if any(map(case.judge.is_valid, case.values)):
            uses.update(keywords_in(case.schema))
    keywords = (
        "properties required additionalProperties minProperties maxProperties items prefixItems "
        "minItems maxItems uniqueItems enum const minimum maximum exclusiveMinimum "
        "exclusiveMaximum multipleOf minLength maxLength pattern format nullable $ref allOf "
        "anyOf oneOf not if"
    )
    assert [keyword for keyword in keywords.split() if uses[keyword] < 5] == []
    # Without its extras, the judge would pass any string for some formats.
    assert FORMATS.keys() <= Draft202012Validator.FORMAT_CHECKER.checkers.keys()


def test_a_schema_is_refused_only_if_nothing_satisfies_it(cases):
    refused = [case for case in cases if case.refusal]
    for case in refused:
        assert "No value satisfies" in case.refusal, case.schema
        for value in case.values + case.broken:
            assert not case.judge.is_valid(value), (case.schema, value)
    assert len(refused) > 10


def test_parse_accepts_exactly_what_the_judge_accepts(usable):
    verdicts = Counter()
    for case in usable:
        for value in case.values + case.broken:
            text, is_valid = json.dumps(value), case.judge.is_valid(value)
            assert is_accepted(case.constraint, text) == is_valid, (case.schema, text)
            assert not is_valid or case.constraint.parse(text) == value, (case.schema, text)
            verdicts[is_valid] += 1
    assert min(verdicts[True], verdicts[False]) > 1000


def test_the_mask_allows_every_valid_value_within_its_narrowings(usable):
    choose, checked = random.Random(0), 0
    for case in usable:
        mask = Matcher(case.constraint.grammar)
        for value in filter(case.judge.is_valid, case.values):
            text = json.dumps(value, ensure_ascii=False, **choose.choice(LAYOUTS))
            assert mask.matches(text.encode()), (case.schema, text)
            checked += 1
    assert checked > 700


def test_no_walk_through_the_mask_reaches_a_dead_end(walks):
    assert [(found.case.schema, found.text) for found in walks if found.end == "stuck"] == []
    assert sum(found.end == "complete" for found in walks) > 300


def test_the_portable_schema_takes_every_valid_value_that_the_mask_writes(walks):
    checked = 0
    for case, text, end in walks:
        if end == "complete" and is_accepted(case.constraint, text.decode()):
            portable = to_schema(case.constraint.root)
            assert judge_of(portable).is_valid(json.loads(text)), (case.schema, portable, text)
            checked += 1
    assert checked > 300


def test_the_portable_schema_takes_the_values_at_the_bounds_too(usable):
    checked = 0
    for case in usable:
        portable = judge_of(to_schema(case.constraint.root))
        for value in filter(case.judge.is_valid, case.values):
            assert portable.is_valid(value), (case.schema, portable.schema, value)
            checked += 1
    assert checked > 700


def test_a_random_model_gives_a_valid_value_or_an_output_error(usable):
    options = {"method": "constrained", "on_limit": "close", "max_tokens": 60, "repairs": 0}
    outcomes = Counter()
    with running(noise()) as generator:
        for number, case in enumerate(usable[:40]):
            try:
                result = generator.generate(str(number), case.constraint, **options)
            except OutputError:
                outcomes["error"] += 1
            else:
                assert case.judge.is_valid(result.value), (case.schema, result.text)
                outcomes["closed" if result.truncated else "whole"] += 1
    assert outcomes["whole"] > 15
    assert outcomes["closed"] > 1
