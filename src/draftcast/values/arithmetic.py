"""The value of a sum as people and models write it, in plain text or LaTeX."""

import ast
import operator
import re
from collections.abc import Callable
from fractions import Fraction

_LONGEST = 300
_LARGEST_POWER = 40
_OPERATORS: dict[type[ast.operator], Callable[[Fraction, Fraction], Fraction]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}")
_TO_PYTHON = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\\left|\\right|\\[,;! ]|\\?[$€£¥]", ""),
        (r"(?<![\d,.])([1-9]\d{0,2})((?:,\d{3})+)(?![\d,])", lambda m: m[0].replace(",", "")),
        (r"\\times|\\cdot|[\u00d7·]|(?<=[\d)%]\s)x(?=\s)", "*"),
        (r"\\div|÷", "/"),
        (r"[\u2212\u2013]", "-"),
        (r"[\[{]", "("),
        (r"[\]}]", ")"),
        (r"(?<=[\d)])\s*\^", "**"),
        (r"(\d+(?:\.\d+)?)\s*\\?%", r"(\1/100)"),
    )
]


def evaluate(text: str) -> Fraction | None:
    """None unless the whole text is numbers and operators. It is parsed, and never run."""
    if len(text) > _LONGEST:
        return None
    plain, count = text.replace("{,}", ","), 1
    while count:
        plain, count = _FRACTION.subn(r"((\1)/(\2))", plain)
    for pattern, replacement in _TO_PYTHON:
        plain = pattern.sub(replacement, plain)
    # Python would read some of what is not ours: 1_0, 0x1, and 2(3) with a warning.
    if not re.fullmatch(r"[0-9.+*/() -]+", plain := plain.strip()) or re.search(
        r"[\d.)] *\(", plain
    ):
        return None
    try:
        return _value(ast.parse(plain, mode="eval").body, plain)
    except (SyntaxError, ValueError, ZeroDivisionError, RecursionError):
        return None


def _value(node: ast.expr, text: str) -> Fraction:
    match node:
        case ast.Constant():
            return Fraction(text[node.col_offset : node.end_col_offset])  # A float would round.
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, text)
        case ast.BinOp(left, ast.Pow(), ast.Constant(int(power))) if power <= _LARGEST_POWER:
            base = _value(left, text)
            if max(abs(base.numerator), base.denominator).bit_length() <= 64:
                return base**power
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left, text), _value(right, text))
    raise ValueError("not arithmetic")
