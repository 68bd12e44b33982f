"""A valid value must also be the one that the input and the draft give."""

import json
from dataclasses import replace
from datetime import date
from typing import Literal

import pytest
from pydantic import BaseModel, field_validator

from draftcast import Choice, Document, OutputError, Quote, Regex
from tests.conftest import chances, json_lines, kinds, record
from tests.toy import PURPOSE, generate, running, says, turns, weights

ADULT = record(age={"type": "integer", "minimum": 18, "maximum": 99})
MAYBE_TEXT = {"type": ["string", "null"]}
EXTRACT, INVENT, ANSWER = ({PURPOSE: purpose} for purpose in ("extract", "invent", "answer"))
NOT_GIVEN = EXTRACT | {"Does the text": "no", "Going by": "no"}


def writes(value):
    return says(json.dumps(value, ensure_ascii=False))


@pytest.mark.parametrize("method", ["constrained", "auto", "dccd"])
@pytest.mark.parametrize(
    ("schema", "written", "rule"),
    [
        (ADULT, "7", "minimum of 18"),
        (ADULT, "150", "maximum of 99"),
        (ADULT, "-25", "minimum of 18"),
        (ADULT, "25.5", "integer"),
        (record(age={"type": ["integer", "null"], "minimum": 18}), "7", "at least 18"),
        (record(age={"type": "string", "maxLength": 3}), '"seven"', "3 characters"),
        (record(age={"type": "string", "pattern": r"^\d{3}$"}), '"4821"', "matching"),
        (record(age={"enum": [1, 2, 3]}), "7", "one of 1, 2, 3"),
    ],
)
def test_a_forbidden_value_of_the_input_is_an_error(schema, written, rule, method):
    def model(prompt, reply, vocabulary):
        """Told off, it would give any valid value."""
        meant = "77" if b"cannot be used" in prompt else written
        return says(f'{{"age": {meant}}}')(prompt, reply, vocabulary)

    with pytest.raises(OutputError, match=f"At /age the model meant {written}, .*{rule}"):
        generate(model, schema, prompt=f"Tom is {written}.", method=method)


def test_a_worked_out_value_is_not_repaired_into_another_but_an_invented_one_is():
    model = turns('{"age": 7}', '{"age": 77}')
    with pytest.raises(OutputError, match="meant 7,"):
        generate(model, ADULT, prompt="Born in 2020.", answers=ANSWER)
    result = generate(model, ADULT, prompt="Invent someone.", answers=INVENT)
    assert (result.value, kinds(result)) == ({"age": 77}, ["repaired"])


def test_a_regex_does_not_cut_or_pad_the_inputs_number():
    for number in ("12345", "12"):
        with pytest.raises(OutputError, match=f"meant {number},"):
            generate(says(number), Regex(r"\d{4}"), prompt=f"The code is {number}.")


def test_the_models_own_wording_may_be_shortened():
    schema = record(title={"type": "string", "maxLength": 8})
    result = generate(turns('{"title": "A tale of the sea"}', '{"title": "Sea"}'), schema)
    assert (result.value, kinds(result)) == ({"title": "Sea"}, ["repaired"])


def test_a_model_that_bends_a_number_to_the_bounds_is_found_out():
    with pytest.raises(OutputError, match=r"meant 7, .*minimum of 18"):
        generate(writes({"age": 18}), ADULT, prompt="Tom is 7.", answers=EXTRACT | {"What": "7"})
    answers = EXTRACT | {"What": "30"}
    assert generate(writes({"age": 30}), ADULT, prompt="Thirty, at no. 7.", answers=answers).value


@pytest.mark.parametrize("repaired", ["2023-02-28", None])
def test_a_repair_may_not_launder_what_validation_refused(repaired):
    model = turns('{"day": "2023-02-29"}', json.dumps({"day": repaired}))
    with pytest.raises(OutputError, match='At /day the model meant "2023-02-29"'):
        generate(model, dict[str, date | None], prompt="It says 2023-02-29.")


def test_a_repair_may_pick_another_value_of_the_input_or_reword_one():
    class Trip(BaseModel):
        country: str

        @field_validator("country")
        @classmethod
        def is_code(cls, country):
            assert len(country) == 2, "use the two-letter code"
            return country

    model = turns('{"country": "Germany"}', '{"country": "DE"}')
    assert generate(model, Trip, prompt="Germany (DE)").value.country == "DE"
    assert generate(model, Trip, prompt="Germany", answers={"same": "yes"}).value.country == "DE"


def test_a_label_that_the_input_names_is_not_swapped_for_another():
    model, schema = says('{"unit": "JPY"}'), record(unit={"enum": ["EUR", "USD"]})
    with pytest.raises(OutputError, match=r'meant "JPY", .*"EUR", "USD"'):
        generate(model, schema, prompt="500 JPY", answers=EXTRACT | {"same": "no"})
    assert generate(model, schema, prompt="Like JPY?", answers=ANSWER | {"same": "no"}).value
    assert generate(says("JPY"), Choice("EUR", "USD"), prompt="500 JPY", answers=NOT_GIVEN).value


def test_a_required_label_that_the_model_calls_unknown_fails_only_an_extraction():
    model, schema = says('{"pay": "unknown"}'), record(pay={"enum": ["card", "cash"]})
    with pytest.raises(OutputError, match="required at /pay"):
        generate(model, schema, answers=EXTRACT)
    assert kinds(generate(model, schema, answers=ANSWER)) == ["rescored"]


def test_a_batch_records_an_override(cli, tmp_path):
    (tmp_path / "in.jsonl").write_text(json.dumps({"prompt": '{"age": 7}', "schema": ADULT}))
    assert cli("batch", "in.jsonl", "-o", "out.jsonl").code == 1
    (found,) = json_lines(tmp_path / "out.jsonl")
    assert "At /age the model meant 7" in found["error"]
    assert "value" not in found


@pytest.mark.parametrize("placeholder", ["null", "N/A", "unknown", "Not specified", "", "-"])
def test_a_placeholder_is_null(placeholder):
    result = generate(writes({"s": placeholder}), record(s=MAYBE_TEXT), prompt="Use null if none.")
    assert (result.value, kinds(result)) == ({"s": None}, ["absent"])
    assert b"".join(token.data for token in result.tokens).decode() == result.text


@pytest.mark.parametrize(("prompt", "text"), [("Ask Mr Null.", "Null"), ("Status: N/A", "N/A")])
def test_unless_the_text_says_just_that(prompt, text):
    assert generate(writes({"s": text}), record(s=MAYBE_TEXT), prompt=prompt).value == {"s": text}


@pytest.mark.parametrize("absent", ["a", "b", "c", "ab", "bc", "ac", "abc"])
@pytest.mark.parametrize("nothing", ["null", '"N/A"'])
def test_an_optional_key_with_no_value_is_left_out(absent, nothing):
    members = (f'"{key}": {nothing if key in absent else json.dumps("x")}' for key in "abc")
    text = f"{{{', '.join(members)}}}"
    schema = record(a="string", b="string", c="string") | {"required": []}

    def model(prompt, reply, vocabulary):
        return says(text)(prompt, reply.replace(b'""', b"null"), vocabulary)

    assert generate(model, schema, prompt="x").value == {k: "x" for k in "abc" if k not in absent}


@pytest.mark.parametrize("nothing", ["null", '"not given"'])
def test_a_required_value_that_the_model_calls_absent_is_an_error(nothing):
    model = turns(f'{{"day": {nothing}}}', '{"day": "2022-01-01"}')
    with pytest.raises(OutputError, match="required at /day"):
        generate(model, record(day={"type": "string", "format": "date"}))


def test_values_that_the_text_lacks_are_dropped_or_refused():
    schema = record(
        name="string",
        age={"type": ["integer", "null"]},
        pay={"enum": ["card", "cash", None]},
        tags={"type": "array", "items": {"enum": ["new", "late"]}},
        home=record(city="string") | {"type": ["object", "null"]},
        mail="string",
    )
    value = {"name": "Ada", "age": 0, "pay": "card", "tags": ["new"], "home": {"city": "Ulm"}}
    model = writes(value | {"mail": "a@b.c"})
    optional = schema | {"required": list(value)}
    result = generate(model, optional, prompt="Ada called.", answers=NOT_GIVEN)
    assert result.value == {"name": "Ada", "age": None, "pay": None, "tags": [], "home": None}
    with pytest.raises(OutputError, match="required at /mail"):
        generate(model, schema, prompt="Ada called.", answers=NOT_GIVEN)
    for answers in (NOT_GIVEN | INVENT, EXTRACT | {"Does the text": "yes"}):
        assert generate(model, schema, answers=answers).value == value | {"mail": "a@b.c"}


def test_where_values_are_to_be_copied_an_inferred_one_is_absent():
    model = writes({"country": "US", "time": "6:00 PM"})
    schema, prompt = record(country=MAYBE_TEXT, time=MAYBE_TEXT), "In Ohio at 6."
    for reply, country in (("copy", None), ("change", "US")):
        answers = {"Field: ": reply} | EXTRACT | {"Does the text": "yes"}
        result = generate(model, schema, prompt=prompt, answers=answers)
        assert result.value == {"country": country, "time": "6:00 PM"}


@pytest.mark.parametrize(
    ("text", "stands"),
    [
        ("The guest asks for another table outside.", True),
        ("12 Main Street, New Town, IL 627", False),
    ],
)
def test_optional_prose_stands_if_it_is_about_the_input(text, stands):
    prompt = "Could this guest have a table outside?"
    result = generate(writes({"s": text}), record(s=MAYBE_TEXT), prompt=prompt, answers=NOT_GIVEN)
    assert result.value == {"s": text if stands else None}


@pytest.mark.parametrize(("answer", "kind"), [(36, "integer"), ("$36", "string")])
def test_a_required_number_stands_if_a_draft_or_a_field_has_its_working(answer, kind):
    asked = {"prompt": "She sold a third and has 24.", "answers": NOT_GIVEN}
    working, value = "So x = $36.", {"answer": answer}
    drafted = generate(writes(value), record(answer=kind), method="dccd", draft=working, **asked)
    assert drafted.value == value
    schema, value = (
        record(steps="string", answer=kind),
        {"steps": f"She sold. {working} " * 2} | value,
    )
    assert generate(writes(value), schema, **asked).value == value
    with pytest.raises(OutputError, match="required at /answer"):
        generate(writes({"answer": answer}), record(answer=kind), **asked)


def test_an_equals_sign_that_was_copied_is_no_working():
    url, schema = "https://shop.test/item?id=49a", record(url="string", price="integer")
    with pytest.raises(OutputError, match="required at /price"):
        generate(writes({"url": url, "price": 48}), schema, prompt=url, answers=NOT_GIVEN)


def test_a_descriptions_sample_value_does_not_leak():
    schema = record(day=MAYBE_TEXT | {"description": "Such as 'May 3rd'"})
    answers = EXTRACT | {"Does the text": "yes", "Going by": "no"}
    result = generate(writes({"day": "May 3rd"}), schema, prompt="For today.", answers=answers)
    assert result.value == {"day": None}


def test_a_value_under_a_key_that_it_does_not_belong_to_is_repaired():
    model, schema = turns('{"FR": 9}', '{"PT": 9}'), dict[Literal["FR", "PT"], int]
    assert generate(model, schema, prompt="9 in Lisbon", answers={"FR": "no"}).value == {"PT": 9}


def test_values_that_stand_in_the_input_cost_no_question():
    value = {"name": "Ada", "total": 1234.5, "day": "2016-04-17", "note": None}
    with running(writes(value)) as generator:
        assert generator.generate("Ada paid 1.234,50 on 17 April 2016.", dict).value == value
        assert generator.runtime.questions == []


def test_a_vote_is_not_won_by_the_one_candidate_that_invents():
    def model(prompt, reply, vocabulary):
        logits = says('{"age": 77}' if reply[8:10] == b"77" else '{"age": 7}', '{"age": 88}')
        logits = logits(prompt, reply, vocabulary)
        if reply == b'{"age": ':
            logits[ord("8")] = logits[ord("7")] - 0.5
        return logits

    with pytest.raises(OutputError, match="meant 7,"):
        generate(model, ADULT, prompt="Tom is 7.", k=9, seed=0, temperature=1.0, select="mass")


@pytest.mark.parametrize(
    "draft", ['{"n": 5}', 'So:\n```json\n{"n": 5}\n```\nDone.', 'Not {"n": 4}, but {"n": 5}.']
)
def test_a_draft_that_holds_a_valid_value_is_kept(draft):
    result = generate(turns(draft, '{"n": 6}'), record(n="integer"), method="dccd")
    assert (result.value, kinds(result)) == ({"n": 5}, ["kept"])
    assert chances(result)["/n"] <= 0.5
    assert kinds(generate(turns(draft, '{"n":5}'), record(n="integer"), method="dccd")) == []


@pytest.mark.parametrize(
    ("output_type", "draft", "text"),
    [
        (list[int], "They are 2 and 3, which lie in [1, 4].", "[2, 3]"),
        (list[int], "Sorting [3, 1] gives one, then three.", "[1, 3]"),
        ({"properties": {"n": {"type": "integer"}}}, 'From {"other": 1} we get 1.', '{"n": 1}'),
        (record(n="integer"), '{"n": "five"} so 5', '{"n": 5}'),
        (Regex("[a-z ]+"), "it must be five", "five"),
    ],
)
def test_working_is_not_taken_for_the_drafts_value(output_type, draft, text):
    assert generate(turns(draft, text), output_type, method="dccd").text == text


@pytest.mark.parametrize(
    ("written", "value"), [("103.49", 103493.33), ("103493", 103493), ("0.12", 0.12)]
)
def test_a_number_that_the_projection_changed_is_put_back(written, value):
    model = turns("It rose by 12% to $103,493.33 in thousands.", f'{{"n": {written}}}')
    answers = {"Which number": "103493.33"}
    result = generate(model, record(n="number"), method="dccd", answers=answers)
    assert result.value == {"n": value}


@pytest.mark.parametrize(
    ("prompt", "value"), [("Preis 25.000 Euro", 25000), ("25.000 kg at 3.50 each", 25.0)]
)
def test_a_valid_number_may_still_be_ambiguous(prompt, value):
    answers = {"mean here": "25000"}
    result = generate(says('{"n": 25.000}'), record(n="number"), prompt=prompt, answers=answers)
    assert result.value == {"n": value}


@pytest.mark.parametrize(
    ("prompt", "written", "value"),
    [
        ("Come at 7:15PM.", "7:15 PM", "7:15PM"),
        (
            "NO.5, JALAN SATU,\n43200 CHERAS\nTEL 1",
            "NO. 5 JALAN SATU 43200 CHERAS",
            "NO.5, JALAN SATU, 43200 CHERAS",
        ),
        (
            "At 12 TEMENGGUNG ROAD, MAHKOTA.",
            "12 TEMENGUNG ROAD, MAHKOTA",
            "12 TEMENGGUNG ROAD, MAHKOTA",
        ),
        ("Come at 8pm.", "8PM", "8pm"),
        ("play last fm", "Last.fm", "last fm"),
        ("Order 1234 of the long spring list", "Order 1235 of the long spring list", None),
        ("Ask Joanna.", "Anna", None),
        ("A tenth of 25", "2.5", None),
    ],
)
def test_a_copy_takes_the_inputs_spelling_unless_a_change_was_asked_for(prompt, written, value):
    for reply, expected in (("copy", value or written), ("change", written)):
        answers = {"Field: ": reply} | EXTRACT
        assert generate(writes(written), str, prompt=prompt, answers=answers).value == expected


@pytest.mark.parametrize(
    ("prompt", "written", "value"),
    [
        (r"It is \frac{a}{b} \times \nu.", r"\frac{a}{b} \times \nu", r"\frac{a}{b} \times \nu"),
        (r"Open C:\new\table.", r"C:\new\table", r"C:\new\table"),
        ("Halve it.", r"\frac{1}{2}", r"\frac{1}{2}"),
        (r"Double \theta.", r"2\theta", r"2\theta"),
        ("Multiply.", r"3 \times 4", r"3 \times 4"),
        ("With its unit.", r"3 \text{ m}", r"3 \text{ m}"),
        ("A table.", r"A\tB\nu = 3 \times 4", "A\tB\nu = 3 \\times 4"),
        ("Two columns.", r"name\text", "name\text"),
        ("Two lines.", r"one\ntwo", "one\ntwo"),
    ],
)
def test_backslashes_survive(prompt, written, value):
    assert generate(says(f'"{written}"'), str, prompt=prompt).value == value


@pytest.mark.parametrize("output_type", [Quote, {"type": "string", "x-quote": True}])
@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("7:15 pm", "7:15PM"),
        ('say "go" \\ now', 'say "go" \\ now'),
        ("a b", "a\nb"),
        ("天气", "天气"),
    ],
)
def test_a_quote_stands_in_the_input_letter_for_letter(output_type, written, value):
    prompt = 'At 7:15PM say "go" \\ now, a\nb 今天天气'
    assert generate(writes(written), output_type, prompt=prompt).value == value


def test_a_date_or_a_word_that_the_projection_changed_is_put_back():
    draft = "It is dated April 17, 2016, and is from Harbour Road."
    model = turns(draft, '{"day": "1704-12-01", "street": "Harbeur Road"}')
    schema = record(day={"type": "string", "format": "date"}, street="string")
    options = {"prompt": "17-04-16 HARBOUR ROAD", "answers": {"Which date": "17 April 2016"}}
    result = generate(model, schema, method="dccd", **options)
    assert result.value == {"day": "2016-04-17", "street": "Harbour Road"}


def test_a_spelling_that_the_constraint_refuses_is_not_forced_on_a_valid_value():
    schema = record(s={"type": "string", "maxLength": 6})
    answers = {"Field: ": "copy"}
    result = generate(writes({"s": "7:15PM"}), schema, prompt="At 7:15 PM", answers=answers)
    assert (result.value, kinds(result)) == ({"s": "7:15PM"}, [])


def test_a_reading_that_the_model_chooses_may_be_forbidden():
    schema = record(n={"type": "integer", "maximum": 100})
    with pytest.raises(OutputError, match=r"meant 25000, .*maximum of 100"):
        generate(says('{"n": 25.000}'), schema, answers={"mean here": "25000"})


def test_a_quote_that_is_not_there_is_an_error_and_the_mask_alone_holds_it_to_the_input():
    with pytest.raises(OutputError, match="letter for letter"):
        generate(writes("at noon"), Quote, prompt="Come at seven.", answers=EXTRACT)
    found = generate(writes("at noon"), Quote, prompt="Come at seven.", mend=False, repairs=0)
    assert found.value.startswith("at ")
    assert found.value in "Come at seven."


@pytest.mark.parametrize(
    ("draft", "value"), [("It fell by -$8,736.", -8736), ("Von 3,5 auf -8,736.", -8.74)]
)
def test_a_drafts_thousands_are_not_rounded_as_decimals(draft, value):
    model, answers = turns(draft, '{"n": -8.74}'), {"Which number": "-8736"}
    assert generate(model, record(n="number"), method="dccd", answers=answers).value == {"n": value}


@pytest.mark.parametrize(
    ("prompt", "value"),
    [("Mean of 239,310 and 254,924?", 247117), ("Mittel von 1,5 und 492,734?", 247.117)],
)
def test_the_numbers_around_a_comma_tell_whether_it_groups(prompt, value):
    model, answers = turns("It is 247,117.", '{"n": 247,117}'), {"mean here": "247.117"}
    result = generate(model, record(n="number"), prompt=prompt, method="dccd", answers=answers)
    assert result.value == {"n": value}


def test_a_remark_in_place_of_a_formatted_value_ends_at_once_and_is_absent():
    schema = record(name="string", email={"type": "string", "format": "email"})
    model, answers = says('{"name": "Bo", "email": "left empty here"}'), {PURPOSE: "extract"}
    result = generate(model, schema | {"required": ["name"]}, prompt="Bo called.", answers=answers)
    assert result.value == {"name": "Bo"}
    assert result.usage.output_tokens < 60


def test_silence_on_a_required_boolean_may_be_a_doubtful_no_and_never_a_yes():
    def answer(second, prompt="A lease."):
        def model(prompt, reply, vocabulary):
            if reply == b'{"insured": ':
                return weights(vocabulary, {"n": 0.9, second[0]: 0.1}, rest=1e-9)
            return says('{"insured": null}', f'{{"insured": {second}}}')(prompt, reply, vocabulary)

        return generate(model, record(insured="boolean"), prompt=prompt, embedder="none")

    result = answer("false")
    assert (result.value, result.review, kinds(result)) == (
        {"insured": False},
        ["/insured"],
        ["rescored"],
    )
    with pytest.raises(OutputError, match="/insured"):
        answer("true")
    assert answer("true", Document(b"A long lease. " * 1000)).value == {"insured": False}


TILL = "Tea 2 x 3.00\nTotal bun 1.50\nTotal incl. tax at 6% 7.50\nPaid 10.00\nBack 2.50"
ODD = ["4.00-", "(4.00)", "-RM 4.00", ".50", "2.50 million", "3", "2 x 3.00", "9.98"]


@pytest.mark.parametrize(
    ("line", "total", "purpose"),
    [
        ("Total incl. tax at 6% 7.50", 7.5, EXTRACT),
        ("Total incl. tax at 6% 7.50", 10, ANSWER),
        ("Paid 10.00", 10, EXTRACT),
        ("Back 2.50", 10, EXTRACT),
        ("Total bun 1.50", 10, EXTRACT),  # The schema forbids it.
        *((f"Total {amount}", 10, EXTRACT) for amount in ODD),
    ],
)
def test_a_number_under_another_name_gives_way_to_the_quoted_line(line, total, purpose):
    schema = record(total={"type": "number", "minimum": 2})
    answers = purpose | {"whole line": json.dumps({"line": line})}
    prompt = "\nTotal ".join([TILL, *ODD])
    result = generate(says('{"total": 10.00}'), schema, prompt=prompt, answers=answers)
    assert result.value == {"total": total}
    assert kinds(result) == ["rescored"] * (total != 10)


@pytest.mark.parametrize("value", [{"total": 7.5}, {"cash": 10.0}])
def test_a_number_that_no_other_line_claims_costs_no_question(value):
    with running(writes(value)) as generator:
        assert generator.generate(TILL, record(**dict.fromkeys(value, "number"))).value == value
        assert not any("line" in question for question in generator.runtime.questions)


@pytest.mark.parametrize(
    ("printed", "written"),
    [("10-05-2017", "2017-05-10"), ("02/06/18", "02/06/2018"), ("27/03/2018", "27 March, 2018")],
)
@pytest.mark.parametrize("filling", ["copy", "change"])
def test_a_date_that_is_to_be_copied_keeps_the_inputs_format(printed, written, filling):
    answers = {"Field:": filling} | EXTRACT
    prompt = f"Sold on {printed} at 9:15. Return by 01/01/2019."
    result = generate(writes({"on": written}), record(on="string"), prompt=prompt, answers=answers)
    assert result.value == {"on": printed if filling == "copy" else written}


@pytest.mark.parametrize(
    "prompt", ["Sent 06/05/2024, due 5 June 2024.", "06/05/2024 to 05/06/2024", "June 5-7, 2024"]
)
def test_a_date_does_not_become_another_or_lose_its_year(prompt):
    answers, value = {"Field:": "copy"} | EXTRACT, {"on": "2024-06-05"}
    assert (
        generate(writes(value), record(on="string"), prompt=prompt, answers=answers).value == value
    )


@pytest.mark.parametrize(
    ("written", "reply", "value"),
    [("2", "2", 2), ("2", "?", 2), ("2", "2000", 2000), ("2.000", "?", 2000)],
)
def test_a_small_number_is_not_taken_for_some_thousands_unasked(written, reply, value):
    prompt, answers = "Two bedrooms. Rent $2,000, deposit $4,000.", {"Which number": reply}
    result = generate(
        says(f'{{"n": {written}}}'),
        record(n="number"),
        prompt=prompt,
        answers=answers,
        method="constrained",
    )
    assert result.value == {"n": value}


def test_a_number_that_the_draft_worked_out_is_no_misread_numeral():
    model, prompt = turns("20,000 / 1,000 = 20", "20"), "It costs $20,000, at $1,000 a month."
    with running(model) as generator:
        assert generator.generate(prompt, int, method="dccd").value == 20
        assert generator.runtime.questions == []


@pytest.mark.parametrize(("draft", "number"), [("1.5 million", 1500000), ("$10.50", 1050)])
def test_a_drafts_number_may_be_given_in_a_smaller_unit(draft, number):
    model, answers = turns(draft, str(number)), {"Which number": draft.strip("$ milon")}
    assert generate(model, int, method="dccd", answers=answers).value == number


@pytest.mark.parametrize(
    ("prompt", "drafted", "value"),
    [
        ("In thousands?", "716,000", 716),
        ("A thousand came. How much?", "716,000", 716_000),
        ("In thousands?", "716,250", 716_250),
    ],
)
def test_a_drafts_number_may_be_given_in_a_scale_that_is_asked_for(prompt, drafted, value):
    model, answers = turns(f"It is {drafted}.", "716"), {"Which number": drafted.replace(",", "")}
    assert generate(model, int, prompt=prompt, method="dccd", answers=answers).value == value


def test_a_comma_that_became_a_point_is_no_change_of_scale():
    model, answers = turns("It is 67,669.", "67.669"), {"Which number": "67669"}
    result = generate(model, float, prompt="In thousands?", method="dccd", answers=answers)
    assert result.value == 67669


@pytest.mark.parametrize("written", ["1000", "1800"])
def test_a_whole_number_that_gains_zeros_is_put_back(written):
    model, answers = turns("1. Add 9 and 9.\n2. It is 18.", written), {"Which number": "18"}
    assert generate(model, int, method="dccd", answers=answers).value == 18


def test_a_list_that_a_draft_ends_with_is_kept():
    model = turns("So the primes are [2, 3, 5].", "[2, 3]")
    assert generate(model, list[int], method="dccd").value == [2, 3, 5]


def test_an_object_goes_with_all_its_absent_values():
    home = record(street="string", city=MAYBE_TEXT) | {"type": ["object", "null"]}
    model = writes({"home": {"street": "N/A", "city": "Unknown"}, "name": "Bo"})
    result = generate(model, record(home=home, name="string"), prompt="Bo", answers=EXTRACT)
    assert result.value == {"home": None, "name": "Bo"}


@pytest.mark.parametrize(
    ("output_type", "prompt", "purpose", "written", "value"),
    [
        (list[str], "Name three alkali metals.", ANSWER, ["Li", "Na", "K"], ["Li", "Na", "K"]),
        (list[str], "Tags: red", EXTRACT, ["red", "NA"], ["red"]),
        (str, "状态为N/A。", EXTRACT, "N/A", "N/A"),
        (str, "Allergies: none", EXTRACT, "None", "None"),
        (str | None, "Use null if unknown.", EXTRACT, "Unknown", None),
        (str | None, "Phone 555-1234", EXTRACT, "-", None),
        (list[str | None], "Bo, , Oslo", EXTRACT, ["Bo", "", "Oslo"], ["Bo", None, "Oslo"]),
    ],
)
def test_a_placeholder_is_told_from_a_value(output_type, prompt, purpose, written, value):
    assert generate(writes(written), output_type, prompt=prompt, answers=purpose).value == value


@pytest.mark.parametrize(
    ("prompt", "text"), [("Oregon, by air or sea", "OR"), ("7,John,Smith,Oslo", "John Smith")]
)
def test_a_value_is_not_respelt_as_other_text_with_its_letters(prompt, text):
    answers = {"Field: ": "copy"} | EXTRACT
    assert generate(writes(text), str, prompt=prompt, answers=answers).value == text


def test_a_line_break_beside_latex_stays_one():
    result = generate(says(r'"So\nx = \frac{1}{2} \times 3 \neq 1"'), str)
    assert result.value == "So\nx = \\frac{1}{2} \\times 3 \\neq 1"


VISIT = record(
    **{key: MAYBE_TEXT | {"description": "As written"} for key in ("day", "hour", "room")}
)


def visit(model, fitting, size=2 * 10**9, purpose=EXTRACT, schema=VISIT, **options):
    """`fitting` has the keys that the model says a value fits, and it says no to the others."""
    fits = {
        f"`{k}` (As written)\nValue": "yes" if k in fitting else "no" for k in VISIT["properties"]
    }
    with running(model, answers=fits | purpose) as generator:
        generator.engine.profile = replace(generator.engine.profile, parameters=size)
        return generator.generate("At 8pm or 9pm.", schema, method="constrained", **options)


@pytest.mark.parametrize(
    ("written", "fitting", "value"),
    [
        (["8pm", None, None], ["hour"], [None, "8pm", None]),
        (["8pm", "8pm", None], ["hour"], [None, "8pm", None]),
        (["8pm", None, None], ["day", "hour"], ["8pm", None, None]),
        (["8pm", None, None], [], ["8pm", None, None]),
        (["8pm", "9pm", None], ["hour"], ["8pm", "9pm", None]),
        (["8pm", None, "9pm"], ["hour"], [None, "8pm", "9pm"]),
    ],
)
def test_a_value_moves_to_the_empty_field_that_it_fits(written, fitting, value):
    result = visit(writes(dict(zip(VISIT["properties"], written, strict=True))), fitting)
    assert list(result.value.values()) == value
    assert kinds(result) == ["absent"] * (written != value)


@pytest.mark.parametrize(
    "settings",
    [
        {"size": 70 * 10**9},
        {"purpose": ANSWER},
        {"schema": VISIT | {"allOf": [{"properties": {"hour": {"maxLength": 2}}}]}},
        {"examples": [("Room 4", {"day": None, "hour": None, "room": "4"})]},
    ],
)
def test_it_stays_where_a_move_is_uncalled_for_or_forbidden(settings):
    value = {"day": "8pm", "hour": None, "room": None}
    assert visit(writes(value), ["hour"], **settings).value == value


@pytest.mark.parametrize(("fitting", "day"), [([], None), (["day"], "8pm")])
def test_a_doubtful_value_that_fits_nowhere_is_absent(fitting, day):
    texts = [json.dumps({"day": day, "hour": None, "room": None}) for day in ("8pm", "9pm")]

    def model(prompt, reply, vocabulary):
        if reply == b'{"day": "':
            return weights(vocabulary, {"8": 0.6, "9": 0.4}, rest=1e-9)
        return says(*texts)(prompt, reply, vocabulary)

    assert visit(model, fitting).value["day"] == day


@pytest.mark.parametrize(
    ("key", "applies", "is_kept"),
    [("phone", "no", False), ("telefax", "yes", True), ("fax", "no", True)],
)
@pytest.mark.parametrize("value", ["555 01", {"number": "555 01", "owner": "Ada"}])
def test_a_value_meant_for_another_key_does_not_fill_one_that_is_left(key, applies, is_kept, value):
    fax = "string" if isinstance(value, str) else record(number="string", owner="string")
    schema = record(name="string", fax=fax) | {"required": ["name"]}
    model = says(*(json.dumps({"name": "Ada", own: value}) for own in (key, "fax")))
    result = generate(model, schema, prompt="Ada, 555 01", answers=EXTRACT | {"Going by": applies})
    assert result.value == {"name": "Ada"} | ({"fax": value} if is_kept else {})


@pytest.mark.parametrize(
    ("kind", "prompt", "written", "value"),
    [
        ({"type": ["integer", "null"]}, "Two tickets, please.", 2, 2),
        ({"type": ["integer", "null"]}, "Use null if absent.", 0, None),
        ({"type": ["integer", "null"]}, "No one came.", 1, None),
        ({"type": ["integer", "null"]}, "Tickets to Oslo, please.", 2, None),
        ({"type": "array", "items": {"enum": ["price", "size"]}}, "Prices?", ["price"], ["price"]),
        ({"type": "array", "items": {"enum": ["price", "size"]}}, "Priceless!", ["price"], []),
    ],
)
def test_a_value_in_words_or_in_the_plural_stands_in_the_input(kind, prompt, written, value):
    result = generate(writes({"a": written}), record(a=kind), prompt=prompt, answers=NOT_GIVEN)
    assert result.value == {"a": value}


@pytest.mark.parametrize(("is_right", "value"), [("yes", True), ("no", None)])
def test_a_flag_stands_unless_the_model_says_that_it_is_wrong(is_right, value):
    schema, answers = record(urgent={"type": ["boolean", "null"]}), {"Going by": is_right}
    result = generate(writes({"urgent": True}), schema, answers=NOT_GIVEN | answers)
    assert result.value == {"urgent": value}


@pytest.mark.parametrize(
    ("draft", "value"),
    [('[Answer: {"n": "Ada"}]', "Ada"), ('{"a": oops, "b": {"n": "Ada"}}', "Bo")],
)
def test_a_drafts_value_may_stand_in_brackets_but_not_in_broken_json(draft, value):
    result = generate(
        turns(draft, '{"n": "Bo"}'), record(n="string"), prompt="Ada, Bo", method="dccd"
    )
    assert result.value == {"n": value}
