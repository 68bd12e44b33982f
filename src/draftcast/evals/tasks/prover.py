"""First-order formulas, and what Z3 proves from them."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import z3
from lark import Lark, LarkError, Token, Tree

# Read by both llguidance, for the mask, and Lark, for the judge. Loosest binding first.
FORMULA = """iff: implies (" ↔ " implies)*
implies: xor (" → " xor)*
xor: either (" ⊕ " either)*
either: both (" ∨ " both)*
both: unary (" ∧ " unary)*
unary: negation | quantified | atom | "(" iff ")"
negation: "¬" unary
quantified: QUANTIFIER NAME " " unary
atom: NAME "(" NAME (", " NAME)* ")"
QUANTIFIER: "∀" | "∃"
NAME: /[A-Za-z0-9_]{1,48}/
"""  # noqa: RUF001
_TIMEOUT_MS = 5000
_VARIABLES = "xyz"  # Left free, they mean "for all", as they do to the paper's Prover9.


@cache
def _parser() -> Lark:
    return Lark(FORMULA, parser="lalr", start="iff")


def decide(formulas: Sequence[str]) -> str | None:
    """Whether the last follows from the others: True, False or Uncertain.

    None if they contradict each other, or Z3 gives up.
    """
    thing = z3.DeclareSort("Thing")

    def build(node: Tree[Token] | Token) -> Any:
        if isinstance(node, Token):
            return z3.Const(str(node), thing)
        if node.data == "atom":
            name, *arguments = node.children
            predicate = z3.Function(str(name), *[thing] * len(arguments), z3.BoolSort())
            return predicate(*map(build, arguments))
        if node.data == "quantified":
            sign, variable, body = node.children
            return (z3.ForAll if sign == "∀" else z3.Exists)([build(variable)], build(body))
        *others, formula = map(build, node.children)
        joins = {
            "iff": lambda a, b: a == b,
            "implies": z3.Implies,
            "xor": z3.Xor,
            "either": z3.Or,
            "both": z3.And,
        }
        for other in reversed(others):
            formula = joins[node.data](other, formula)
        return z3.Not(formula) if node.data == "negation" else formula

    variables = [z3.Const(name, thing) for name in _VARIABLES]
    try:
        trees = map(_parser().parse, formulas)
        *premises, conclusion = (z3.ForAll(variables, build(tree)) for tree in trees)
    except (LarkError, RecursionError):
        return None

    def can_hold(claim: Any) -> str:
        solver = z3.Solver()
        solver.set(timeout=_TIMEOUT_MS)
        solver.add(*premises, claim)
        return str(solver.check())

    labels = {("sat", "unsat"): "True", ("unsat", "sat"): "False", ("sat", "sat"): "Uncertain"}
    return labels.get((can_hold(conclusion), can_hold(z3.Not(conclusion))))
