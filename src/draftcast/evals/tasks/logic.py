"""FOLIO: the model formalises a story, and Z3 says whether the conclusion follows."""

# ruff: noqa: RUF001
import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from draftcast.constraints import Grammar
from draftcast.evals.problem import Problem, Verdict
from draftcast.evals.tasks.prover import FORMULA, decide
from draftcast.prompts import Prompts

_INSTRUCTION = (
    "Translate each sentence into first-order logic. Do not say whether the conclusion follows. "
    "First list the predicates. Use as few as you can, and the same one wherever sentences speak "
    "of the same thing, in the conclusion too."
)
# The last sentence of each is its conclusion.
_EXAMPLES = (
    {
        "All boats in the harbour have an engine.": "∀x (InHarbour(x) → HasEngine(x))",
        "Every boat is either in the harbour or at sea.": "∀x (InHarbour(x) ⊕ AtSea(x))",
        "No boat with an engine is silent.": "∀x (HasEngine(x) → ¬Silent(x))",
        "Some boats at sea are wooden.": "∃x (AtSea(x) ∧ Wooden(x))",
        "The Gull is silent or wooden.": "Silent(gull) ∨ Wooden(gull)",
        "If the Gull is not silent, then it is neither wooden nor at sea.": (
            "¬Silent(gull) → ¬Wooden(gull) ∧ ¬AtSea(gull)"
        ),
        "The Gull is not both in the harbour and wooden.": "¬(InHarbour(gull) ∧ Wooden(gull))",
    },
    {
        "Ida Berg is a sculptor who was born in Turku.": (
            "Sculptor(idaBerg) ∧ BornIn(idaBerg, turku)"
        ),
        "Sculptors are artists.": "∀x (Sculptor(x) → Artist(x))",
        "Turku is in Finland.": "In(turku, finland)",
        "Anyone born in a place in Finland is Finnish.": (
            "∀x ∀y (BornIn(x, y) ∧ In(y, finland) → Finnish(x))"
        ),
        "No artist is Finnish.": "∀x (Artist(x) → ¬Finnish(x))",
    },
)
# The examples show the format, and the draft is the translation itself.
_PROMPTS = Prompts(draft="", constrained="", project="Now write it again, just as in the examples.")
_BESIDE = " ::: "
_STEM = 4  # Letters.
_FIRST_PROMPT = """Translate the premises and the conclusion into first-order logic, one formula \
a line.

Example: "All cats purr. Tom is a cat or a dog, but not both. Some dog does not like Tom." with \
the conclusion "Tom purrs." is
Premises:
∀x (Cat(x) → Purrs(x))
Cat(tom) ⊕ Dog(tom)
∃x (Dog(x) ∧ ¬Likes(x, tom))
Conclusion:
Purrs(tom)

Now these premises:
"""


def problem(row: dict[str, Any]) -> Problem:
    sentences = [*_lines(row["premises"]), " ".join(row["conclusion"].split())]
    label = "Uncertain" if row["label"] == "Unknown" else row["label"]
    golds = []
    if row.get("conclusion-FOL"):
        golds = [_tidy(gold) for gold in (*_lines(row["premises-FOL"]), row["conclusion-FOL"])]
    turns = [("system", _INSTRUCTION)]
    for example in _EXAMPLES:
        turns += [
            ("user", _story([*example])),
            ("assistant", _solved([*example], [*example.values()])),
        ]
    turns.append(("user", _story(sentences)))

    def judge(text: str) -> Verdict:
        formulas = [line.rpartition(_BESIDE)[2] for line in text.split("\n") if _BESIDE in line]
        return Verdict(_translates(formulas, sentences) and decide(formulas) == label)

    return Problem(
        [{"role": role, "content": text} for role, text in turns],
        _grammar(sentences),
        judge,
        _solved(sentences, golds) if len(golds) == len(sentences) else None,
        group="\n".join(sentences[:-1]),
        label=label,
        prompts=_PROMPTS,
        earlier=_as_first_released(row, golds, label),
    )


def _story(lines: Sequence[str]) -> str:
    return "\n".join(["Premises:", *lines[:-1], "Conclusion:", lines[-1]])


def _solved(sentences: Sequence[str], formulas: Sequence[str]) -> str:
    atoms = re.findall(r"(\w+)\(([\w, ]*)\)", " ".join(formulas))
    declared = (f"{name}({', '.join('xyzuvw'[: terms.count(',') + 1])})" for name, terms in atoms)
    lines = [a + _BESIDE + b for a, b in zip(sentences, formulas, strict=True)]
    return f"Predicates: {', '.join(dict.fromkeys(declared))}\n{_story(lines)}"


def _grammar(sentences: Sequence[str]) -> Grammar:
    """It holds the row's own sentences, so each gets just one formula."""
    leads = f"\n{_story([sentence + _BESIDE + chr(0) for sentence in sentences])}".split("\0")[:-1]
    lines = " ".join(f"{json.dumps(lead, ensure_ascii=False)} iff" for lead in leads)
    return Grammar(f'start: "Predicates: " atom (", " atom){{0,39}} {lines}\n{FORMULA}')


def _translates(formulas: Sequence[str], sentences: Sequence[str]) -> bool:
    """Formulas that were copied from an example can prove the right label by chance.

    So most of them must name something of their own sentence.
    """

    def stems(text: str) -> set[str]:
        return {word[:_STEM].casefold() for word in re.findall(r"[A-Z]{2,}|[A-Z]?[a-z]{2,}", text)}

    named = [bool(stems(a) & stems(b)) for a, b in zip(formulas, sentences, strict=False)]
    return len(formulas) == len(sentences) and 2 * sum(named) > len(named)


def _as_first_released(row: dict[str, Any], golds: list[str], label: str) -> Problem:
    story = "\n".join(_lines(row["premises"]))
    return Problem(
        f"{_FIRST_PROMPT}{story}\n\nConclusion: {row['conclusion'].strip()}",
        Grammar(f'start: "Premises:\\n" (iff "\\n")+ "Conclusion:\\n" iff\n{FORMULA}'),
        lambda text: Verdict(decide([x for x in text.split("\n") if x[-1:] != ":"]) == label),
        _story(golds) if golds else None,
        group=story,
    )


def _lines(value: str | list[str]) -> list[str]:
    """Version 0.0 has lists; the later one has one string."""
    return [
        line.strip()
        for line in (value.splitlines() if isinstance(value, str) else value)
        if line.strip()
    ]


def _tidy(formula: str) -> str:
    """A gold formula in the grammar's spacing and alphabet."""
    formula = unicodedata.normalize("NFD", formula.replace("⟷", "↔"))
    formula = re.sub(r"([∀∃])\s*([a-z])\s*", r"\1\2@", formula)
    formula = re.sub(r"[^A-Za-z0-9_(),@∀∃¬∧∨⊕→↔]", "", formula)
    return re.sub(r"([∧∨⊕→↔])", r" \1 ", formula).replace(",", ", ").replace("@", " ")
