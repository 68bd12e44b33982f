"""The mask must not invent values. Each model here wants something that the mask forbids."""

from datetime import date, datetime, time
from decimal import Decimal

import pytest

from draftcast import Choice, Grammar, OutputError, OutputText, Regex
from tests.conftest import kinds, record
from tests.toy import END, PURPOSE, generate, running, says, turns, weights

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
        (NUMBER, ".5", 0.5),
        (NUMBER, "3,5", 3.5),
        (NUMBER, "3/4", 0.75),
        (NUMBER, "1.234,56 €", 1234.56),
        (NUMBER, "1'234.50", 1234.5),
        (NUMBER, "1 234,5", 1234.5),
        (NUMBER, "RM 3.30", 3.3),
        (NUMBER, "-$5", -5),
        (NUMBER, "\u22125", -5),
        (NUMBER, '"$18.50"', 18.5),
        (INTEGER, "١٢٣", 123),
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
    ("kind", "written", "value"),
    [
        (date, '"17.04.2016"', date(2016, 4, 17)),
        (date, '"April 17, 2016"', date(2016, 4, 17)),
        (date, '"17. März 2016"', date(2016, 3, 17)),
        (date, '"2016年4月17日"', date(2016, 4, 17)),
        (date, '"2016/04/05"', date(2016, 4, 5)),
        (date, '"2016-04-17T14:02:00"', date(2016, 4, 17)),
        (time, '"7:15 pm"', time(19, 15)),
        (time, '"7pm"', time(19)),
        (
            datetime,
            '"9 June 2026 7:15 pm UTC-04:00"',
            datetime.fromisoformat("2026-06-09T19:15-04:00"),
        ),
        (bool, '"Yes"', True),
        (bool, "False", False),
        (int | None, "None", None),
        (int | None, '"N/A"', None),
        (date | None, '"not stated"', None),
        (list[int], "null", []),
    ],
)
def test_a_value_is_converted_to_its_type(kind, written, value):
    result = generate(says(f'{{"v": {written}}}'), dict[str, kind], repairs=0)
    assert (result.value, kinds(result)) == ({"v": value}, ["respelled"])


@pytest.mark.parametrize("written", ["Credit Card", "credit-card", "Plastic"])
def test_a_label_has_other_spellings(written):
    labels = {"oneOf": [{"const": "credit_card", "title": "Plastic"}, {"const": "cash"}]}
    result = generate(says(f'{{"s": "{written}"}}'), record(s=labels), repairs=0)
    assert (result.value, kinds(result)) == ({"s": "credit_card"}, ["respelled"])


@pytest.mark.parametrize(
    ("pattern", "written", "value"),
    [
        (r"^\d{7}$", "555-1234", "5551234"),
        ("^[A-Z]{2}$", "de", "DE"),
        (r"^\w+$", "a b", "ab"),
        ("^[A-Z]{2}$", "U.S.", "US"),
    ],
)
def test_a_string_takes_the_case_and_marks_of_its_pattern(pattern, written, value):
    schema = record(s={"type": "string", "pattern": pattern})
    assert generate(says(f'{{"s": "{written}"}}'), schema, repairs=0).value == {"s": value}


@pytest.mark.parametrize(
    ("rule", "written"),
    [
        ({"maxLength": 12}, "New York City"),
        ({"maxLength": 12, "pattern": "^[A-Za-z ]+$"}, "New York City"),
        ({"pattern": r"^\d+$"}, "10-15"),
        ({"pattern": "^[A-Za-z ]+$"}, "Mary-Jane O'Neil"),
        ({"pattern": "^[A-Za-z]+$"}, "C++"),
        ({"format": "email"}, "Jo Doe jo@x.com"),
    ],
)
def test_words_are_not_squeezed_into_a_string(rule, written):
    model, schema = says(f'{{"s": "{written}"}}'), record(s={"type": "string"} | rule)
    with pytest.raises(OutputError, match="At /s the model meant"):
        generate(model, schema, prompt=written)


@pytest.mark.parametrize(
    ("pattern", "written"),
    [(r"\d+", "3 million"), ("[A-Za-z ]+", "Anne-Marie Smith"), ("[A-Za-z]+", "O'Brien")],
)
def test_the_rest_of_a_value_is_not_taken_for_chat(pattern, written):
    with pytest.raises(OutputError, match=f"meant {written},"):
        generate(says(written), Regex(pattern), prompt=f"It is {written}.")


@pytest.mark.parametrize("written", ["B-", "A.B"])
def test_a_label_with_more_to_it_is_no_spelling_of_that_label(written):
    model, schema = says(f'{{"s": "{written}"}}'), record(s={"enum": ["A+", "A", "B+", "B"]})
    with pytest.raises(OutputError, match="At /s the model meant"):
        generate(model, schema, prompt=written, answers={PURPOSE: "extract", "same": "no"})


@pytest.mark.parametrize(
    ("kind", "written", "reply", "value"),
    [
        (int, "25.000", "25000", 25000),
        (int, "25.000", "25", 25),
        (float, "1,080", "1.08", 1.08),
        (float, "1.5 million", "1500000", 1_500_000),
        (int, "(70)", "-70", -70),
        (date, '"03/04/25"', "4 March 2025", date(2025, 3, 4)),
        (date, '"17-04-16"', "17 April 2016", date(2016, 4, 17)),
    ],
)
def test_an_ambiguous_spelling_is_settled_by_the_model_or_is_an_error(kind, written, reply, value):
    model, output_type = says(f'{{"v": {written}}}'), dict[str, kind]
    assert generate(model, output_type, answers={"mean here": reply}).value == {"v": value}
    with pytest.raises(OutputError, match=r"At /v the model meant .* which may be .* or "):
        generate(model, output_type)


def test_a_string_ends_where_the_model_ends_it():
    model = says("""{"s": "says 'fragile'", "more": 1}""")
    assert generate(model, TEXT, ["'\","]).value == {"s": "says 'fragile'"}


def test_brackets_do_not_leak_into_a_string_that_the_model_forgot_to_close():
    model = says("""[{"s": "says 'fragile'}]""", """[{"s": "says 'fragile'"}]""")
    result = generate(model, {"type": "array", "items": TEXT}, ["'}"], prompt="It says 'fragile'.")
    assert (result.value, kinds(result)) == ([{"s": "says 'fragile'"}], ["ended"])
    assert generate(says('{"s": "a {b}"}'), TEXT).value == {"s": "a {b}"}


@pytest.mark.parametrize("text", ["else 'b'}", "{'a': 'b'}", "a brace: }", r"a\\b \"c\", d"])
def test_valid_output_is_never_altered(text):
    result = generate(says(f'{{"s": "{text}"}}'), TEXT, ["'}"])
    assert (result.text, kinds(result)) == (f'{{"s": "{text}"}}', [])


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
    result = generate(model, TEXT, ["'}"], prompt="Take one of 'a', 'b'.")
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


@pytest.mark.parametrize(
    ("raw", "escaped"),
    [("a\nb", r"a\nb"), (r"C:\dir", r"C:\\dir"), (r"C:\new\dir", r"C:\\new\\dir")],
)
def test_line_breaks_and_backslashes_are_escaped(raw, escaped):
    assert generate(says(f'{{"s": "{raw}"}}', f'{{"s": "{escaped}"}}'), TEXT).value == {"s": raw}


def test_a_string_that_a_bare_quote_has_closed_is_read_to_its_end():
    model = says(r"""{"s": "print(\"a\", end="")"}""")
    assert generate(model, TEXT).value == {"s": 'print("a", end="")'}


@pytest.mark.parametrize(
    "slip", [' "t": "y"}', ', t: "y"}', ', // in "2020"\n"t": "y"}', " (a guess)\n}", ",}"]
)
def test_a_slip_after_a_string_is_not_taken_into_it(slip):
    model = says('{"s": "x"' + slip, '{"s": "x"}')
    assert generate(model, TEXT, repairs=0).value == {"s": "x"}


def test_a_comment_after_a_number_is_not_part_of_it():
    assert generate(says('{"n": 25, // in 2020\n}'), INTEGER, repairs=0).value == {"n": 25}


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


@pytest.mark.parametrize("wanted", ["sum", "math", "root"])
def test_the_likeliest_label_stands_in_for_one_that_is_not_on_offer(wanted):
    model = says(f'{{"s": "{wanted}"}}', '{"s": "math.sum"}')
    result = generate(model, record(s={"enum": ["math.sum"]}), repairs=0)
    assert (result.value, kinds(result)) == ({"s": "math.sum"}, ["rescored"])


@pytest.mark.parametrize(
    ("grammar", "written", "value"),
    [
        ('root ::= line+\nline ::= "- " [^\\n]+ "\\n"', "- red\n- blue", "- red\n- blue\n"),
        ('start: NUM (OP NUM)+\nNUM: /[0-9]+/\nOP: "-" | "*" | "+"', "115", "115+0"),
        ('start: "(" start ")" | /[a-z]+/', "(((ab", "(((ab)))"),
        ('start: "BEGIN " (/[a-z]+/ " ")+ "END"', "BEGIN a", "BEGIN a END"),
    ],
)
def test_a_grammar_gets_its_shortest_ending_when_the_model_stops(grammar, written, value):
    result = generate(says(written), Grammar(grammar), max_tokens=60)
    assert (result.value, kinds(result)) == (value, ["ended"])


def test_a_word_ends_before_the_chat_that_follows_it():
    result = generate(says("Paris is the capital"), Regex("[A-Za-z]+"))
    assert (result.value, kinds(result)) == ("Paris", ["ended"])


@pytest.mark.parametrize("written", ["42-year-old", "42/hour", "42 m"])
def test_a_number_ends_before_its_unit(written):
    assert generate(says(written), Regex(r"\d+")).value == "42"


def test_a_blank_that_a_grammar_lacks_does_not_end_it():
    model = table({"": {"a": 1}, "a": {" ": 0.9, "+": 0.09}, "a+": {"b": 1}})
    assert generate(model, Grammar('start: /[ab]/ ("+" /[ab]/)*')).value == "a+b"


TABLES = Grammar('start: "get " ("stock" | "seller" | "site_name") (".n" | "!")')
PIECES = ["get", " s", " seller", " site", " stock", "tock", "_name", "_title", "_id", ".n"]


@pytest.mark.parametrize(
    ("rows", "bent", "value"),
    [
        # An alias, which the mask would lengthen.
        (
            {"get": {" s": 0.8, " seller": 0.1}, "get s": {".": 0.9, "tock": 1e-4}},
            "get stock.n",
            "get seller.n",
        ),
        # A name that the mask would cut short.
        (
            {
                "get": {" stock": 0.6, " seller": 0.3},
                "get stock": {"_id": 0.9, ".n": 1e-3},
            },
            "get stock.n",
            "get seller.n",
        ),
        # A name that is nearly right is still the best.
        (
            {"get": {" site": 0.9, " seller": 0.01}, "get site": {"_title": 0.9, "_name": 0.05}},
            "get site_name.n",
            "get site_name.n",
        ),
    ],
)
def test_a_word_that_a_grammar_bends_is_chosen_again_as_a_whole(rows, bent, value):
    ends = {f"get {name}": {".n": 0.9} for name in ("stock", "seller", "site_name")}
    model = table({"": {"get": 1}} | ends | rows)
    assert generate(model, TABLES, PIECES, mend=False).value == bent
    result = generate(model, TABLES, PIECES)
    assert (result.value, kinds(result)) == (value, ["rescored"] * (value != bent))
    assert result.tax == pytest.approx(-sum(token.log_mass for token in result.tokens))


def test_a_finished_word_that_a_grammar_takes_is_neither_lengthened_nor_replaced():
    after = {".": 0.95, "s": 0.03, END: 0.02}
    model = table({"": {"cat": 0.9, "dog": 0.1}, "cat": after, "dog": after})
    assert generate(model, Grammar('start: "cat" | "cats" | "dog"'), ["cat", "dog"]).value == "cat"


@pytest.mark.parametrize(
    ("written", "done"), [("{rate}", ["respelled"]), ("`rate * 1`", ["respelled"]), ("rate", [])]
)
def test_a_word_in_marks_that_a_grammar_lacks_is_written_bare(written, done):
    model = says(f"2 * {written}", "2 * rate")
    result = generate(model, Grammar('start: "2 * " ("rate" | "age" | /[0-9]/)'))
    assert (result.value, kinds(result)) == ("2 * rate", done)


def test_a_word_that_is_too_long_to_weigh_stands():
    name = "a_" + "1" * 20
    rows = {name[:at]: {name[at]: 1} for at in range(len(name))}
    model = table(rows | {"": {"a": 0.99, "b": 0.001}, "a": {"-": 0.94, "_": 0.06}})
    assert generate(model, Grammar(f'start: "{name}" | "b"')).value == name


def test_samples_of_a_bent_word_still_differ():
    model = table({"": {"a": 0.55, "b": 0.45}, "a": {" ": 1}, "b": {" ": 1}})
    with running(model) as generator:
        asked = "?", Grammar('start: ("a" | "b") "_id"')
        results = (
            generator.generate(*asked, method="constrained", temperature=1, seed=seed)
            for seed in range(12)
        )
        assert {result.value for result in results} == {"a_id", "b_id"}


def test_a_word_that_is_chosen_again_was_not_streamed():
    model = table({"": {"-": 1}, "-": {"a": 0.6, "b": 0.4}, "-a": {".": 1}})
    with running(model) as generator:
        grammar = Grammar('start: "-ac" | "-b"')
        *events, _ = generator.stream("?", grammar, method="constrained")
    assert events == [OutputText("-"), OutputText("b")]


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


@pytest.mark.parametrize("wanted", ["[1]", '{"a": 1}'])
def test_what_is_no_text_is_not_passed_off_as_a_string(wanted):
    result = generate(turns(says(f'{{"s": {wanted}}}', '{"s": "x"}'), '{"s": "one"}'), TEXT)
    assert (result.value, kinds(result)) == ({"s": "one"}, ["repaired"])
