"""The mathematics that an answer field states, without the words around it."""

import re

_SPELLINGS = {
    r"\\?\$|\\[()]": "",
    r"°[CF]?": r"^\\circ",
    r"π|(?<![\\A-Za-z])pi\b": r"\\pi ",
    r"(?:√|(?<!\\)sqrt) ?(?:\(([^()]*)\)|\{([^{}]*)\}|(\d+(?:\.\d+)?|\w))": r"\\sqrt{\1\2\3}",
    r"(?<=\d) thousand\b": r" \\cdot 10^{3}",
    r"(?<=\d) million\b": r" \\cdot 10^{6}",
    r"(?<=\d) billion\b": r" \\cdot 10^{9}",
}
# Letters beside an operator are variables.
_WORD = (
    r"(?<![\w\\{^+])(?<![-+*] )(?!(?:sin|cos|tan|cot|csc|log|ln|[xyz]+)\b)"
    r"(?:[A-Za-z][A-Za-z']+|[aI](?= [a-z]{2}))(?![\w{}^]| ?\+| [-*] )"
)
# Each match is some mathematics and the word that ends it. A command keeps the words in its braces.
_PART = re.compile(rf"((?:\\\w+\{{[^{{}}]*\}}|.)*?)({_WORD}|\Z)")
_MATHEMATICS = re.compile(r"[\d\\]|\w ?[-+] ?\w")
_BRACKETS = re.compile(r" \([^()]*\)")
_RIVAL = re.compile(r"\b(?:or|maybe|possibly|since|because)\b")
_LEAD_IN = re.compile(r"\b(?:so|thus|therefore|is|has)\b", re.IGNORECASE)
_CALCULATION = re.compile(r"\d[^=,]{0,80} [-+*/x\u00d7\u00f7] \d")


def stated(answer: str, question: str) -> str:
    """As LaTeX. Several values come as a list, which equals none of them."""
    for spelling, latex in _SPELLINGS.items():
        answer = re.sub(spelling, latex, answer)
    answer = " ".join(answer.split()).removesuffix(".")
    sentences = [text for text in re.split(r"(?<=[.?]) ", answer) if _parts(text)]
    if not sentences:
        return answer
    sentence = sentences[-1]
    if len(_parts(sentence)) > 1:
        sentence = bare if _parts(bare := _conclusion(sentence)) else sentence
    parts = _parts(sentence)
    if len(parts) > 1 and not re.search(r"\b(?:and|or)\b", sentence):
        # Neither the working counts, nor the question's own "4 weeks" in "7 dozen in 4 weeks".
        parts = _parts(re.sub(r"^[^,]*=", "", sentence))
        given = {part for part in _parts(question.replace("$", "")) if part[1]}
        parts = [part for part in parts if part not in given] or parts
    return ", ".join(dict.fromkeys(mathematics for mathematics, _ in parts))


def _conclusion(sentence: str) -> str:
    """Without its remarks and its working, unless they may hold another answer or a reason."""
    if _RIVAL.search(sentence):
        return sentence
    for bracket in _BRACKETS.findall(sentence):
        if re.search(_WORD, bracket) and ", " not in bracket:  # Else it is a pair or an interval.
            sentence = sentence.replace(bracket, "")
    sentence = max(_LEAD_IN.split(sentence)[::-1], key=lambda piece: bool(_parts(piece)))
    working, _, result = sentence.rpartition("=")
    is_one = " and " not in working.partition("=")[2]
    return result if is_one and _CALCULATION.search(working) else sentence


def _parts(text: str) -> list[tuple[str, str]]:
    return [
        (mathematics.lstrip(" ,:;=*)").rstrip(" ,:;.*/(-"), word)
        for mathematics, word in _PART.findall(text)
        if _MATHEMATICS.search(mathematics)
    ]
