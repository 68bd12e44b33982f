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
_REMARK = re.compile(rf" \((?=[^()]*?{_WORD})(?!or\b)[^()]*\)")
# All up to "so" or to the last calculation's result, unless another answer is offered beside it.
_WORKING = re.compile(
    r"^(?!.*\bor\b).*"
    r"(?:\b(?:so|thus|therefore)\b|\d[^=,]* [-+*/x\u00d7\u00f7] \d(?:(?!\band\b)[^=])*=)"
)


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
        bare = _WORKING.sub("", _REMARK.sub("", sentence))
        sentence = bare if _parts(bare) else sentence
    parts = _parts(sentence)
    if len(parts) > 1 and not re.search(r"\b(?:and|or)\b", sentence):
        # Neither the working counts, nor the question's own "4 weeks" in "7 dozen in 4 weeks".
        parts = _parts(re.sub(r"^[^,]*=", "", sentence))
        given = {part for part in _parts(question.replace("$", "")) if part[1]}
        parts = [part for part in parts if part not in given] or parts
    return ", ".join(dict.fromkeys(mathematics for mathematics, _ in parts))


def _parts(text: str) -> list[tuple[str, str]]:
    return [
        (mathematics.lstrip(" ,:;=*)").rstrip(" ,:;.*/(-"), word)
        for mathematics, word in _PART.findall(text)
        if _MATHEMATICS.search(mathematics)
    ]
