"""GSM-Symbolic: an expression over the problem's variables, judged equivalent by Z3."""

import ast
import json
import operator
import re
import tarfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import z3

from draftcast.constraints import Grammar
from draftcast.evals.download import download
from draftcast.evals.problem import Problem, Verdict
from draftcast.prompts import Prompts

_ARCHIVE = "https://codeload.github.com/uiuc-focal-lab/CRANE/tar.gz/616379ce33ac6245933c16e6264b41f7d5800183"
_PROMPT = (
    "{question}\n\nThe names in braces are variables. Answer with one arithmetic expression over "
    "them, without braces, such as: (a + b) * c // 2"
)
_GRAMMAR = """start: term (OPERATOR term)*
term: VARIABLE | NUMBER | "(" start ")" | "int(" start ")"
OPERATOR: " "? ("+" | "-" | "*" | "//" | "/" | "%") " "?
NUMBER: /(0|[1-9][0-9]{0,8})(\\.[0-9]{1,4})?/
VARIABLE: """
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: lambda a, b: z3.ToReal(z3.ToInt(a / b)),
    ast.Mod: lambda a, b: a - b * z3.ToReal(z3.ToInt(a / b)),
}
# A question, its working and its answer.
_EXAMPLES = (
    (
        "{name} buys {n} {thing}s at {cur}{price} each, and pays with {cur}{note}. How much "
        "change does she get?",
        "They cost n * price. The change is note - n * price.",
        "note - n * price",
    ),
    (
        "A club has {total} members. {frac} of them play {sport}, and {p}% of the others swim. "
        "How many swim?",
        "total * frac play. The others are total * (1 - frac). Of those, total * (1 - frac) * "
        "p / 100 swim. A count that comes from a fraction goes in int().",
        "int(total * (1 - frac) * p / 100)",
    ),
    (
        "{name1} picks {k} {fruit}s a day. {name2} picks {mult} as many, but {m} of his rot each "
        "day. How many boxes of {size} do they fill in {w} weeks?",
        "The first gets k a day, and the second k * mult - m. Together that is k + k * mult - m "
        "a day. There are 7 * w days, so they get (k + k * mult - m) * 7 * w. Only full boxes "
        "count, so we divide with //.",
        "(k + k * mult - m) * 7 * w // size",
    ),
)
_WORK, _ONLY = "Work it out briefly.", "Reply with only the expression."
_TIMEOUT_MS = 5000


def fetch() -> Path:
    archive = download(_ARCHIVE)
    target = archive.with_suffix(".jsonl")
    with tarfile.open(archive) as tar:
        members = [m for m in tar if re.fullmatch(r"[^/]+/src/gsm_symbolic/[^/]+\.json", m.name)]
        rows = [json.load(file) for member in members if (file := tar.extractfile(member))]
    rows.sort(key=lambda row: row["id_shuffled"])
    target.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")
    return target


def problem(row: dict[str, Any]) -> Problem:
    types, gold = _numbers(row), row["answer_parsed"]
    grammar = _GRAMMAR + " | ".join(map(json.dumps, types or row["variable_types"]))
    made = Problem(
        _PROMPT.replace("{question}", row["question_parsed"]),
        Grammar(grammar),
        lambda text: Verdict(equivalent(text, gold, types)),
        # Gold expressions are spaced irregularly; the grammar is not.
        re.sub(r"(//|[-+*/])", r" \1 ", gold.replace(" ", "")),
    )
    return replace(made, earlier=replace(made, output_type=Grammar(grammar.replace(' | "%"', ""))))


def problem_with_examples(row: dict[str, Any]) -> Problem:
    """As turns of both stages. Listed in one message, they set the model writing further ones."""
    turns = []
    for question, working, answer in _EXAMPLES:
        used = re.findall(r"\w+", answer)
        asked = _with_numbers(question, (n for n in re.findall(r"{(\w+)}", question) if n in used))
        turns += [f"{asked}\n\n{_WORK}", f"{working} So the answer is {answer}", _ONLY, answer]
    roles = cycle(["user", "assistant"])
    turns.append(_with_numbers(row["question_parsed"], _numbers(row)))
    prompt = [{"role": next(roles), "content": text} for text in turns]
    prompts = Prompts(draft=_WORK, constrained=_ONLY, project=_ONLY)
    return replace(problem(row), prompt=prompt, prompts=prompts, earlier=None)


def _with_numbers(question: str, names: Iterable[str]) -> str:
    """The grammar is not shown, so this must say that `{name}` or `{cur}` is no quantity."""
    return f"{_PROMPT.replace('{question}', question)}\nUse only these: {', '.join(names)}"


def _numbers(row: dict[str, Any]) -> dict[str, str]:
    return {name: kind for name, kind in row["variable_types"].items() if kind != "str"}


def equivalent(first: str, second: str, types: dict[str, str]) -> bool:
    """Proved equal for all positive values at which neither divides by zero."""
    solver = z3.Solver()
    solver.set(timeout=_TIMEOUT_MS)

    def term(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return z3.RealVal(repr(number))
            case ast.Name(name):
                variable = z3.ToReal(z3.Int(name)) if types.get(name) == "int" else z3.Real(name)
                solver.add(variable > 0)
                return variable
            case ast.Call(ast.Name("int"), [argument]):
                inner = term(argument)
                return z3.ToReal(z3.If(inner >= 0, z3.ToInt(inner), -z3.ToInt(-inner)))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                divisor = term(right)
                if isinstance(sign, ast.Div | ast.FloorDiv | ast.Mod):
                    solver.add(divisor != 0)
                return _OPERATORS[type(sign)](term(left), divisor)
        raise SyntaxError

    try:
        a, b = (term(ast.parse(text.strip(), mode="eval").body) for text in (first, second))
    except (SyntaxError, RecursionError):
        return False
    if solver.check() == z3.unsat:  # It always divides by zero, so anything would follow.
        return False
    return bool(solver.check(a != b) == z3.unsat)
