from fractions import Fraction

import pytest

from draftcast import DraftText, Result
from draftcast.values.arithmetic import evaluate
from draftcast.values.equations import slips
from tests.test_families import CLOSED, OPENS
from tests.toy import running, says, turns


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("$1,250.50 + 3 x 2", Fraction("1256.5")),
        (r"\frac{10{,}290 - 7{,}155}{\frac{1}{2}} \times 2", 12540),
        (r"\left(0.1 + 0.2\right) ÷ 3", Fraction(1, 10)),
        ("15% * 80", 12),
        ("2^10 - (-4)", 1028),
        ("9^9^9", None),
        ("(((9^40)^40)^40)^40", None),
        ("1 / 0", None),
        ("2(3)", None),
        ("1,5 + 1,5", None),
        ("7 // 2", None),
        ("__import__('os')", None),
        ("(" * 140 + "1" + ")" * 139, None),
    ],
)
def test_a_sum_is_parsed_and_never_run(text, value):
    assert evaluate(text) == value


@pytest.mark.parametrize(
    ("text", "written", "true"),
    [
        ("So 17 * 23 = 381 apples.", "381", "391"),
        ("- Cost = $95,060 - $28,700 = $66,460\n", "$66,460", "$66,360"),
        ("3. (612 - 540) / 540 * 100 ≈ 13.45%.", "13.45%", "13.33%"),
        ("Share: 72 / 540 = 13.9%", "13.9%", "13.33%"),
        ("540 - 612 = -74", "-74", "-72"),
        (r"\[ \frac{7155}{10290} \approx 0.68 \]", "0.68", "0.7"),
        ("($5,121 million + $7,458 million) / 2 = $6,299 million", "$6,299", "$6,289.5"),
        ("Mean = (1,203 + 1,488) / 2\nMean = 2,681 / 2\n", "2,681 / 2", "1,345.5"),
        ("Mean = 2,691 / 2\n   = 1,335.5\n", "1,335.5", "1,345.5"),
        ("It is [(-$4,053 / $18,211) * 100] = -22.38%.", "-22.38%", "-22.26%"),
        ("(301.9 / 5,087.6) * 100 = 6%.", "6%", "5.93%"),
        ("- Ratio = 5,424 / 10,290\n\n3. Divide:\n- Ratio ≈ 0.5269\n", "0.5269", "0.5271"),
        ("5,424 / 10,290 = 5.28", "5.28", "0.53"),
        ("100% - 20% - 15% = 75%", "75%", "65%"),
        ("A total of 250 + 80 = 320", "320", "330"),
        ("$80 + $80 * 15% = $94", "$94", "$92"),
        ("**48 * 52 = 2486**", "2486", "2496"),
        ("$4,000 * (1 + 2.5%) = $4,080", "$4,080", "$4,100"),
    ],
)
def test_a_false_result_is_found(text, written, true):
    slip = next(slips(text, 0))
    assert (slip.written, slip.true) == (written, true)
    assert text[slip.start :].startswith(written + slip.ending)


@pytest.mark.parametrize(
    "text",
    [
        "17 * 23 = 391",
        "10 / 3 = 3.33, or 10 / 3 ≈ 3",
        "1/2 + 1/4 = 3/4",
        "50 + 3 = 53 + 2 = 55",
        "x + 50 + 3 = 60",
        "y - 50 + 3 = 52",
        "Q1 + 50 = 55",
        "half of 100 + 2 = 52",
        "2 hours + 30 minutes = 30 minutes",
        "Change 2018-2019 = -1.1",
        "10:30 + 15 = 10:45",
        "30 + 10 = 38 + x",
        "30 + 10 = 38x",
        "30 + 10 = 38 apples + 2 pears",
        "1,500 + 500 = 2 thousand",
        "if 20 + 2 == 21 or 20 + 2 >= 21",
        "a = 20 + 2\nb = 21",
        "Cost = 3 * 20\nAnd the pens:\nCost = 4 * 17",
        "Total = 100\nTotal = 110",
        "$50 - 20% = $40",
        "$200 + 8% = $216",
        "17 / 5 = 3 remainder 2",
        "150 / 60 = 2 hours and 30 minutes",
        "130 / 40 = 4 buses (rounded up)",
        "2024-10-15 + 30 days = 2024-11-14",
        "90% of 200 + 50 = 230",
        "3 cm + 4 cm = 70 mm",
        "Subtotal: 40 * 25\nAfter the discount she pays $980.",
        "Rating: 9/10\nAccuracy: 92%",
    ],
)
def test_what_is_true_or_may_be_misread_is_left(text):
    assert not list(slips(text, 0))


DRAFTS = says("17 * 23 = 381 in all. So 381.", "17 * 23 = 391 in all. So 391.")


def test_the_draft_goes_on_from_the_true_result_and_the_false_one_is_never_shown():
    with running(turns(DRAFTS, "391")) as generator:
        *events, result = generator.stream("17 boxes of 23?", int, method="dccd")
        read = generator.runtime.tokens_read
    assert isinstance(result, Result)
    assert result.draft == "17 * 23 = 391 in all. So 391."
    assert "".join(e.text for e in events if isinstance(e, DraftText)) == result.draft
    assert [done.kind for done in result.interventions] == ["calculated"]
    assert read < 1.5 * (len(generator.runtime.prompts[-1]) + 3)  # Nothing is read twice.


@pytest.mark.parametrize(("stop", "corrected"), [(".", "."), ("", "."), (".\n", ".\n")])
def test_a_sum_in_a_thought_is_corrected_and_the_thought_still_closes(stop, corrected):
    wrong, right = (
        f"<think>\n17 * 23 = {n}</think>Done.\n" for n in ("381" + stop, "391" + corrected)
    )
    with running(turns(says(wrong, right), CLOSED + "391"), template=OPENS) as generator:
        result = generator.generate("17 boxes of 23?", int, method="dccd")
        runtime = generator.runtime
    longest = max(runtime.sequences_held, key=len)
    markers = [token for token in longest if token in runtime.vocabulary.special]
    assert (result.draft, result.value) == (right, 391)
    assert b"<|assistant|><think></think><|end|>" in runtime.text(markers)


def test_a_result_at_the_very_end_is_checked():
    with running(turns(says("17 * 23 = 381", "17 * 23 = 391."), "391")) as generator:
        assert generator.generate("17 boxes of 23?", int, method="dccd").draft == "17 * 23 = 391."


@pytest.mark.parametrize(
    ("prompt", "options"), [("Check: 17 * 23 = 381", {}), ("17 boxes of 23?", {"mend": False})]
)
def test_a_sum_from_the_input_stays_and_so_does_any_without_mending(prompt, options):
    with running(turns(DRAFTS, "381")) as generator:
        result = generator.generate(prompt, int, method="dccd", **options)
    assert result.draft == "17 * 23 = 381 in all. So 381."
