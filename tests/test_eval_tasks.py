"""Each task's judge, and its data."""

import io
import json
import sqlite3
import tarfile
import threading
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from draftcast import EngineError, InputError, compile_constraint
from draftcast.constraints import InvalidValueError
from draftcast.evals.download import download
from draftcast.evals.methods import gold_value
from draftcast.evals.tasks import (
    arithmetic,
    functions,
    load_problems,
    logic,
    prover,
    queries,
    symbolic,
)
from tests.conftest import shared


@pytest.mark.parametrize(
    ("gold", "answer", "right"),
    [
        ("1080", "1,080", True),
        ("18", "$18", True),
        ("18", "18 dollars", True),
        ("18", "She makes $18 a day.", True),
        ("18", "180", False),
        ("18", "", False),
        (r"\frac{1}{2}", "0.5", True),
        (r"3\sqrt{13}", r"\sqrt{117}", True),
        (r"3\sqrt{13}", r"$3\sqrt{13}$", True),
        ("3", r"3\sqrt{13}", False),
        (r"\left( 3, \frac{\pi}{2} \right)", r"(3, \pi/2)", True),
        (r"3\sqrt{13}", r"3\sqrt{13} units", True),
        ("3", r"3\sqrt{13} units", False),
        (r"12\pi", r"12\pi square inches", True),
        ("12", r"12\pi square inches", False),
        ("12", "12 pi", False),
        (r"3\sqrt{13}", "3√13", True),
        (r"3\sqrt{13}", "3*sqrt(13)", True),
        (r"\frac{\pi}{2}", "π/2", True),
        (r"90^\circ", "90°", True),
        ("18", "18.", True),
        ("20", "20 Cups", True),
        ("20", "20 cups/day", True),
        ("-10", "-$10", True),
        ("2", "2 million", False),
        ("1500000", "$1.5 million", True),
        ("7", "7 dozen eggs in 4 weeks", True),
        ("4", "7 dozen eggs in 4 weeks", False),
        ("4", "She needs 4 weeks.", True),
        ("4", "4 weeks or 7 weeks", False),
        ("7", "4 weeks or 7 weeks", False),
        ("1,-2", "1 and -2", True),
        ("-2", "1 and -2", False),
        ("1", "1 and -2", False),
        ("-2", "x = 1 or x = -2", False),
        ("2", "2 hours 40 minutes", False),
        ("40", "2 hours 40 minutes", False),
        ("2400", "2 hours 400 minutes", False),
        ("100", "$50 + $50 = $100", True),
        ("15", "5 boxes * 3 pens = 15 pens", True),
        ("18", "She has 9 eggs at $2 each, so she makes 9 * $2 = $18 a day.", True),
        ("9", "She has 9 eggs at $2 each, so she makes 9 * $2 = $18 a day.", False),
        ("260", "Ann and Bo, together, have 20 (Ann) + 240 (Bo) = 260 sheep.", True),
        ("540", "That is 540 metres (180 metres a day * 3 days).", True),
        ("3", "That is 540 metres (180 metres a day * 3 days).", False),
        ("3", "It takes 2 blue and 1 white, so in all it takes 3 bolts.", True),
        ("[0,1]", "[0, 1] union (3, infinity)", False),
        ("7", "It is 7 days (maybe 8 days)", False),
        ("7", "x = 1 + 2 = 3 and x = 3 + 4 = 7", False),
        ("36", "The area is 18 square units, since 6 x 6 = 36", False),
        ("9", "196 has 9 divisors.", True),
        ("196", "196 has 9 divisors.", False),
        ("5", "The distance between (0, 0) and (3, 4) is 5 units.", True),
        ("7", "It is 7 days (or 8 days).", False),
        ("7", "It is 5 days or 3 + 4 = 7 days.", False),
        ("14", "Take 10% off $140. The final answer is $14.", True),
        (r"\frac{1}{2}", r"The answer is $\frac{1}{2}$.", True),
        ("5", r"After 2 tries, \boxed{5}", True),
        ("1", "The answer is x + 1", False),
        ("1", "xy + 1", False),
        ("x^2+ab", "ab + x^2", True),
        ("5", r"5 \text{ square units}", True),
        (r"\text{Evelyn}", "Evelyn.", True),
    ],
)
def test_math_answers(gold, answer, right):
    problem = arithmetic.math500({"problem": "How many in 4 weeks?", "answer": gold}, steps=False)
    assert problem.judge({"answer": answer}).right == right


@pytest.mark.parametrize(
    ("draft", "right"),
    [
        ("So she eats 1,080 eggs in 4 weeks.", True),
        ("It costs $1080.00 for 4 weeks.\nI hope this helps!", True),
        ("4 x 270 = 1080", True),
        (r"\boxed{1080}, checked in 2 ways.", True),
        ("That makes 1080. So she eats 90 dozen in 4 weeks.", False),
        ("The profit is -$1080.", False),
        ("No idea.", False),
    ],
)
def test_a_draft_is_judged_by_its_conclusion(draft, right):
    row = {"question": "How many in 4 weeks?", "answer": "#### 1080"}
    assert arithmetic.gsm8k(row, steps=False).judge_draft(draft) == right


def test_only_the_answer_field_counts():
    problem = arithmetic.gsm8k({"question": "?", "answer": "#### 1,080"}, steps=True)
    assert not problem.judge({"steps": ["The answer is 1080."], "answer": "7"}).right


@pytest.mark.parametrize(
    ("first", "second", "right"),
    [
        ("a * (b + 1)", "b*a + a", True),
        ("a // b", "int(a / b)", True),
        ("a / 2", "0.5 * a", True),
        ("a // 2", "a / 2", False),
        ("a % 4", "a - a // 4 * 4", True),
        ("a % b", "a", False),
        ("a - b", "b - a", False),
        ("a / (b - b)", "a", False),
        ("__import__('os').getcwd()", "a", False),
    ],
)
def test_expressions(first, second, right):
    assert symbolic.equivalent(first, second, {"a": "int", "b": "int"}) == right


@pytest.mark.parametrize(
    ("premises", "conclusion", "label"),
    [
        ("∀x (Cat(x) → Purrs(x))\nCat(tom)", "Purrs(tom)", "True"),
        ("Cat(tom) ⊕ Dog(tom)\nDog(tom)", "Cat(tom)", "False"),
        ("∃x Likes(x, tom)", "Likes(tom, tom)", "Uncertain"),
        ("¬A(a) ∧ B(a) → C(a)\n¬A(a)\nB(a)", "C(a)", "True"),
        ("Cat(x) → Purrs(x)\nCat(tom)", "Purrs(tom)", "True"),
        ("A(a)\n¬A(a)", "B(a)", None),
    ],
)
def test_proofs(premises, conclusion, label):
    formulas = [*premises.splitlines(), conclusion]
    assert prover.decide(formulas) == label
    sentences = [f"Of Tom the cat: {n}." for n in range(len(formulas))]
    problem, text = translation(sentences, formulas)
    assert compile_constraint(problem.output_type).parse(text) == text
    assert problem.judge(text).right == (label == "Uncertain")


def translation(sentences, formulas):
    row = {"premises": "\n".join(sentences[:-1]), "conclusion": sentences[-1], "label": "Unknown"}
    *premises, last = (f"{a} ::: {b}" for a, b in zip(sentences, formulas, strict=True))
    lines = ["Predicates: Cat(x)", "Premises:", *premises, "Conclusion:", last]
    return logic.problem(row), "\n".join(lines)


def test_formulas_of_another_story_are_wrong_whatever_they_prove():
    sentences = ['Owls "hoot" ::: at night.', "Pia is an owl.", "Pia hunts."]
    own = ["∀x (Owl(x) → Hoots(x))", "Owl(pia)", "Hunts(pia)"]
    copied = ["∀x (InHarbour(x) → HasEngine(x))", "Silent(gull)", "Wooden(gull)"]
    assert prover.decide(own) == prover.decide(copied) == "Uncertain"
    verdicts = [
        p.judge(text).right for p, text in (translation(sentences, f) for f in (own, copied))
    ]
    assert verdicts == [True, False]
    problem, text = translation(sentences, own)
    with pytest.raises(InvalidValueError):
        compile_constraint(problem.output_type).parse(text.replace("Pia is an owl.", "Pia hunts."))


@pytest.fixture
def pets(tmp_path):
    (folder := tmp_path / "database/pets").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "pets.sqlite")) as database:
        database.executescript(
            "CREATE TABLE pet (name text, age int);"
            "INSERT INTO pet VALUES ('a', 2), ('b', 1), ('b', 1)"
        )
    return folder / "pets.sqlite"


@pytest.mark.parametrize(
    ("query", "gold", "right"),
    [
        ("SELECT age, name FROM pet ORDER BY age", "SELECT name, age FROM pet", True),
        ("SELECT name FROM pet", "SELECT name FROM pet ORDER BY age", False),
        (
            "SELECT name FROM pet ORDER BY age",
            "SELECT name FROM (SELECT * FROM pet ORDER BY -age)",
            True,
        ),
        ("SELECT DISTINCT name FROM pet", "SELECT name FROM pet", False),
        ("SELECT name, age FROM pet", "SELECT name FROM pet", False),
        ("SELECT name FROM pet WHERE age > 5", "SELECT name FROM pet WHERE age > 9", True),
        ("SELECT * FROM pet WHERE age > 5", "SELECT name FROM pet WHERE age > 9", False),
        ("SELECT owner FROM pet", "SELECT name FROM pet WHERE age > 9", False),
        ("DELETE FROM pet", "SELECT name FROM pet WHERE age > 9", False),
    ],
)
def test_queries(pets, query, gold, right):
    assert queries.returns_the_same(pets, query, gold) == right


def test_spider_names_what_it_lacks(tmp_path):
    with pytest.raises(InputError, match="--data"):
        load_problems("spider", None, None)
    (rows := tmp_path / "dev.json").write_text('[{"db_id": "x", "question": "?", "query": ""}]')
    with pytest.raises(InputError, match=r"x\.sqlite cannot be read"):
        load_problems("spider", rows, None)


@pytest.mark.parametrize(
    ("arguments", "right"),
    [
        ({"city": "new york", "at": {"x": 1.0}}, True),
        ({"city": "NYC", "at": {"x": 1}, "unit": "km"}, True),
        ({"city": "NYC", "at": {"x": True}}, False),
        ({"city": "NYC", "at": {"x": 1}, "unit": "mi"}, False),
        ({"city": "NYC", "at": {"x": 1}, "other": 1}, False),
        ({"at": {"x": 1}}, False),
    ],
)
def test_function_arguments(arguments, right):
    row = {
        "question": [[{"role": "user", "content": "?"}]],
        "function": [{"name": "f", "description": "", "parameters": {"type": "dict"}}],
        "ground_truth": [
            {"f": {"city": ["New York", "NYC"], "at": [{"x": [1]}], "unit": ["", "km"]}}
        ],
    }
    assert functions.problem(row).judge(arguments).right == right


@pytest.mark.parametrize(
    ("task", "file", "least"),
    [
        ("gsm8k-steps", "gsm8k/test.jsonl", 40),
        ("math500", "math500/test.jsonl", 40),
        ("gsm-symbolic", "gsm_symbolic/templates.jsonl", 40),
        ("folio", "folio/validation.jsonl", 25),  # Some of its gold formulas are defective.
        ("spider", "spider/dev.json", 40),
        ("bfcl", "bfcl/BFCL_v4_simple_python.json", 39),
    ],
)
def test_reference_answers_are_valid_and_judged_right(task, file, least):
    problems = load_problems(task, shared(f"data/{file}"), None)[:40]
    golds = [(problem, gold_value(problem)) for problem in problems]
    assert sum(problem.judge(gold.json_value).right for problem, gold in golds if gold) >= least


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAFTCAST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_is_cached_and_a_failed_one_leaves_nothing(site, tmp_path):
    with pytest.raises(EngineError, match="--data"):
        download(f"{site}/rows.jsonl")
    assert not list((tmp_path / "cache/data").iterdir())
    (tmp_path / "rows.jsonl").write_text("{}")
    assert download(f"{site}/rows.jsonl").read_text() == "{}"
    (tmp_path / "rows.jsonl").unlink()
    assert download(f"{site}/rows.jsonl").read_text() == "{}"


def test_templates_are_gathered_from_an_archive(site, tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "archive", "w:gz") as tar:
        for name, number in (
            ("src/gsm_symbolic/b.json", 1),
            ("src/gsm_symbolic/a.json", 0),
            ("other.json", 2),
        ):
            member = tarfile.TarInfo(f"top/{name}")
            member.size = len(data := json.dumps({"id_shuffled": number}).encode())
            tar.addfile(member, io.BytesIO(data))
    monkeypatch.setattr(symbolic, "_ARCHIVE", f"{site}/archive")
    assert symbolic.fetch().read_text() == '{"id_shuffled": 0}\n{"id_shuffled": 1}\n'
