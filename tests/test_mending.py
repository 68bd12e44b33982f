"""The mask must not invent values. Each model here wants something that the mask forbids."""

from decimal import Decimal

import pytest

from draftcast import Choice, Grammar, Regex
from tests.conftest import kinds, record
from tests.toy import END, generate, says, turns, weights

INTEGER, NUMBER, TEXT = record(n="integer"), record(n="number"), record(s="string")


def test_without_mending_the_mask_runs_on_in_digits():
    model = says('{"n": 25, "unit": "kg"}')
    assert generate(model, INTEGER, mend=False).value == {"n": 25 * 10**38}
    result = generate(model, INTEGER)
    assert (result.value, kinds(result)) == ({"n": 25}, ["ended"])


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        (INTEGER, "1,080", 1080),
        (INTEGER, "-12,345,678", -12345678),
        (INTEGER, "1 080", 1080),
        (INTEGER, "1_000", 1000),
        (INTEGER, "12,34,567", 1234567),
        (INTEGER, "0048", 48),
        (INTEGER, "-007", -7),
        (INTEGER, "000", 0),
        (INTEGER, "25.00", 25),
        (INTEGER, "2e3", 2000),
        (INTEGER, "25 kg", 25),
        (INTEGER, "25%", 25),
        (INTEGER, "25eggs", 25),
        (INTEGER, "9,007,199,254,740,993", 9007199254740993),
        (NUMBER, "1,080.50", 1080.5),
        (NUMBER, "00.5", 0.5),
        (record(n={"type": "number", "minimum": 0}), "6.02e23", 602 * 10**21),
    ],
)
def test_a_number_keeps_its_value(schema, written, value):
    result = generate(says(f'{{"n": {written}}}'), schema, repairs=0)
    assert result.value == {"n": value}
    assert "overridden" not in kinds(result)


def test_a_comma_that_the_mask_allows_does_not_cut_a_number():
    model = says('{"a": 1,080, "b": 2}', '{"a": 1080, "b": 2}')
    assert generate(model, record(a="integer", b="integer")).value == {"a": 1080, "b": 2}


def test_thousands_in_a_list_are_one_item():
    assert generate(says("[7, 1,080, 5]", "[7, 1080, 5]"), list[int]).value == [7, 1080, 5]


@pytest.mark.parametrize(
    ("output_type", "written", "value"),
    [
        (int, "1,080 apples", 1080),
        (int, "25.", 25),
        (Regex(r"\d+"), "1,080.", "1080"),
        (Regex(r"\d+"), "007, I think", "007"),
        (Decimal, '"1,080.50"', Decimal("1080.50")),
    ],
)
def test_bare_and_quoted_numbers_too(output_type, written, value):
    assert generate(says(written), output_type, repairs=0).value == value


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        (INTEGER, "25.5"),
        (NUMBER, "3/4"),
        (NUMBER, "3,5"),
        (record(n={"type": "integer", "maximum": 100}), "150"),
        (record(n={"type": "integer", "minimum": 10}), "5"),
        (record(n={"type": "integer", "minimum": 0}), "-5"),
        (INTEGER, "null"),
    ],
)
def test_a_value_that_the_mask_overrides_is_repaired(schema, written):
    result = generate(turns(f'{{"n": {written}}}', '{"n": 77}'), schema)
    assert (result.value, kinds(result)) == ({"n": 77}, ["repaired"])
    assert result.interventions[0].detail.startswith("at /n: ")


def test_an_override_that_repair_cannot_mend_is_on_the_record():
    result = generate(says('{"n": 25.5}'), INTEGER)
    assert kinds(result)[0] == "overridden"
    assert "25.5" in result.interventions[0].detail
    assert result.usage.output_tokens == 2 * len(result.tokens)


def test_a_string_ends_where_the_model_ends_it():
    model = says("""{"s": "says 'fragile'", "more": 1}""")
    assert generate(model, TEXT, ["'\","]).value == {"s": "says 'fragile'"}


def test_brackets_do_not_leak_into_a_string_that_the_model_forgot_to_close():
    model = says("""[{"s": "says 'fragile'}]""", """[{"s": "says 'fragile'"}]""")
    result = generate(model, {"type": "array", "items": TEXT}, ["'}"])
    assert (result.value, kinds(result)) == ([{"s": "says 'fragile'"}], ["ended"])
    assert generate(says('{"s": "a {b}"}'), TEXT).value == {"s": "a {b}"}


def test_brackets_do_not_leak_into_a_string_that_the_model_closes_too_late():
    model = says("""{"s": "says 'fragile'}"}""", """{"s": "says 'fragile'"}""")
    assert generate(model, TEXT, ["'}"]).value == {"s": "says 'fragile'"}
    for text in ("{'a': 'b'}", "a brace: }"):
        assert generate(says(f'{{"s": "{text}"}}'), TEXT, ["'}"]).value == {"s": text}


@pytest.mark.parametrize(
    ("output_type", "slip", "meant"),
    [
        (list[str], """["a', 'b', 'c']""", '["a", "b", "c"]'),
        (dict[str, str], """{"a": "x', 'b': 'y'}""", '{"a": "x", "b": "y"}'),
    ],
)
def test_values_that_run_on_in_single_quotes_are_repaired(output_type, slip, meant):
    result = generate(turns(slip, meant), output_type)
    assert (result.text, kinds(result)) == (meant, ["repaired"])


def test_a_quoted_list_inside_a_string_is_text():
    model = says("""{"s": "one of 'a', 'b'}""", """{"s": "one of 'a', 'b'"}""")
    result = generate(model, TEXT, ["'}"])
    assert (result.value, kinds(result)) == ({"s": "one of 'a', 'b'"}, ["ended"])


@pytest.mark.parametrize("text", ["2024-03-01", "1,080", "007", "25."])
def test_digits_in_a_string_are_left_as_they_are(text):
    result = generate(says(f'{{"s": "{text}", "more": 1}}'), TEXT, ['",'])
    assert (result.value, kinds(result)) == ({"s": text}, ["ended"])


@pytest.mark.parametrize("words", [[], [' "'], ['"blue', '" gate']])
def test_inner_quotes_are_escaped(words):
    model = says(
        '{"s": "the "blue" gate"}', r'{"s": "the \"blue" gate"}', r'{"s": "the \"blue\" gate"}'
    )
    assert generate(model, TEXT, words).value == {"s": 'the "blue" gate'}


@pytest.mark.parametrize(("raw", "escaped"), [("a\nb", r"a\nb"), (r"C:\dir", r"C:\\dir")])
def test_line_breaks_and_backslashes_are_escaped(raw, escaped):
    assert generate(says(f'{{"s": "{raw}"}}', f'{{"s": "{escaped}"}}'), TEXT).value == {"s": raw}


def test_optional_keys_survive_in_any_order():
    schema = record(max="integer", name="string", min="integer") | {"required": ["name"]}
    result = generate(says('{"min": 40, "name": "a", "max": 90}'), schema)
    assert (result.value, kinds(result)) == ({"min": 40, "name": "a", "max": 90}, [])


def test_a_repeated_free_key_closes_the_object():
    result = generate(says('{"a": 1, "b": 2, "a": 1, "b": 2}'), dict[str, int], repairs=0)
    assert (result.value, kinds(result)) == ({"a": 1, "b": 2}, ["overridden"])


def test_a_list_ends_rather_than_gain_an_item_nobody_meant():
    schema = {"type": "array", "items": {"enum": ["red", "blue", "green"]}, "uniqueItems": True}
    result = generate(says('["red", "blue", "red"]'), schema, repairs=0)
    assert (result.value, kinds(result)) == (["red", "blue"], ["overridden"])


def table(rows):
    def model(prompt, reply, vocabulary):
        return weights(vocabulary, rows.get(reply.decode(), {END: 0.9}), rest=1e-6)

    return model


WORDS = ["Java", "Script", "car", "rot", "pet", "vehicle", " is", " York", "New"]


@pytest.mark.parametrize(
    ("after_java", "value"),
    [({".": 0.8, "Script": 0.15, END: 0.05}, "Java"), ({"Script": 0.8, END: 0.2}, "JavaScript")],
)
def test_a_choice_that_is_a_prefix_of_another_has_a_fair_chance(after_java, value):
    model = table({"": {"Java": 0.9}, "Java": after_java})
    assert generate(model, Choice("Java", "JavaScript"), WORDS).value == value


def test_a_prefix_in_an_enum_has_a_fair_chance():
    model = table({"": {'"': 1}, '"': {"Java": 1}, '"Java': {'",': 0.8, "Script": 0.2}})
    assert generate(model, {"enum": ["Java", "JavaScript"]}, [*WORDS, '",']).value == "Java"


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_choice_does_not_win_by_how_it_begins(quote):
    rows = {
        "": {quote or "car": 1},
        quote: {"car": 0.6, "vehicle": 0.3},
        quote + "car": {" is": 0.99, "rot": 0.01},
        quote + "vehicle": {quote or END: 0.9},
    }
    options = ["carrot", "carpet", "vehicle"]
    output_type = {"enum": options} if quote else Choice(options)
    assert generate(table(rows), output_type, WORDS, mend=False).value == "carrot"
    result = generate(table(rows), output_type, WORDS)
    assert (result.value, kinds(result)) == ("vehicle", ["rescored"])


@pytest.mark.parametrize(
    ("wanted", "name", "kind"),
    [
        ("sum", "math.sum", "respelled"),
        ("math", "math.sum", "respelled"),
        ("root", "math.sum", "overridden"),
        ("mat", "math.sum", "overridden"),
        ("true", "not true", "overridden"),
        ("5", "2.5", "overridden"),
    ],
)
def test_a_part_of_a_dotted_name_stands_for_it(wanted, name, kind):
    model = says(f'{{"s": "{wanted}"}}', f'{{"s": "{name}"}}')
    result = generate(model, record(s={"enum": [name]}), repairs=0)
    assert (result.value, kinds(result)) == ({"s": name}, [kind])


def test_a_word_ends_before_the_chat_that_follows_it():
    result = generate(says("Paris is the capital"), Regex("[A-Za-z]+"))
    assert (result.value, kinds(result)) == ("Paris", ["ended"])


def test_a_blank_that_a_grammar_lacks_does_not_end_it():
    model = table({"": {"a": 1}, "a": {" ": 0.9, "+": 0.09}, "a+": {"b": 1}})
    assert generate(model, Grammar('start: /[ab]/ ("+" /[ab]/)*')).value == "a+b"


def test_the_tax_covers_exactly_the_final_tokens():
    result = generate(says('{"n": 0048}'), INTEGER)
    assert b"".join(token.data for token in result.tokens).decode() == result.text
    assert result.tax == pytest.approx(-sum(token.log_mass for token in result.tokens))


@pytest.mark.parametrize(
    "bare", ["89", "-8", "1,080", "8/21", "3 + 9i", r"\frac{1}{2}", "(3, 4)", "$18", "Rome, Italy"]
)
@pytest.mark.parametrize("rest", ["}", ', "t": 1}', "\n}"])
def test_a_bare_value_where_a_string_is_needed_is_quoted(bare, rest):
    result = generate(says(f'{{"s": {bare}{rest}'), TEXT, ['"][', '""'])
    assert (result.value, kinds(result)[0]) == ({"s": bare}, "respelled")


def test_bare_items_of_a_list_of_strings_are_quoted():
    model = says("[12, 1,080]", '["12", 1,080]', '["12", "1,080"]')
    assert generate(model, list[str]).value == ["12", "1,080"]


@pytest.mark.parametrize("wanted", ["null", "[1]", '{"a": 1}'])
def test_what_is_no_text_is_not_passed_off_as_a_string(wanted):
    result = generate(turns(says(f'{{"s": {wanted}}}', '{"s": "x"}'), '{"s": "none"}'), TEXT)
    assert (result.value, kinds(result)) == ({"s": "none"}, ["repaired"])
