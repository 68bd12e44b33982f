"""Prompts that sort a request, a value or a tool into a kind.

Asked about a request in its own conversation, small models call everything extraction. Shown it
after solved examples, which stay cached, they sort it far better.
"""

import re

from draftcast.documents.excerpt import is_passages
from draftcast.messages import Message, Messages

_EDGE = 160  # Characters at each end of a message, which is where instructions stand.
# Its first items show what it is. All of them would crowd the question out of the excerpt.
_LONG_LIST = re.compile(r"((?:\n[-*•] .{1,30}$){3})(?:\n[-*•] .{1,30}$){5,}", re.MULTILINE)


def _prompt(instruction: str, *examples: tuple[str, str], head: str = "Request") -> Messages:
    turns = [(Message.of("user", f"{head}: {a}"), Message.of("assistant", b)) for a, b in examples]
    return (Message.of("system", instruction), *(turn for pair in turns for turn in pair))


PURPOSE = _prompt(
    "Sort each request into one kind. Do not carry it out.\n"
    "extract: copy facts that the request itself states\n"
    "answer: work something out, recall it, judge it or reword it\n"
    "invent: make something up",
    ("Make up a name and a price for a new drink.", "invent"),
    ("Get the order details: 2 lamps for Ines Roth", "extract"),
    ("Give the height of Mont Blanc and its country, in brackets.", "answer"),
    ("Omar lives in Graz.", "extract"),
    ("Write an example entry for a guest list.", "invent"),
    ("List the moons of Mars.", "answer"),
    ("Give Mia's job. Mia is tall.", "extract"),
    ("Who painted Guernica?", "answer"),
    ("Is this review fair? Too loud.", "answer"),
)
SPELLING = _prompt(
    "Say how each field is to be filled. Do not fill it.\n"
    "copy: with words of the text\n"
    "change: the request or the field asks for a correction or a certain format",
    ("Get the order details: 2 lamps for ines roth\nField: `buyer`", "copy"),
    ("Tidy up this address: 4 mill rd leeds\nField: `town`", "change"),
    ("Call me on 030 1234.\nField: `phone` (Digits only)", "change"),
    ("Read this note. Meet at 9am, Hall B\nField: `place` (Where it is, without the time)", "copy"),
    ("Omar lives in graz.\nField: `city` (In the form 'Paris, France')", "change"),
)
EFFORT = _prompt(
    "Say how each request is best answered. Do not answer it.\n"
    "direct: the answer can be copied, recognised or recalled at a glance\n"
    "steps: it takes a calculation, a comparison or a chain of deductions",
    ("Get the order details: 2 lamps at 30 euros for Ines Roth\nField: `buyer`", "direct"),
    ("A tank holds 80 litres and loses 3 an hour. How much is left after a day?", "steps"),
    ("Which team should get this? what is 20% of my fee\nLabels: billing, sales, legal", "direct"),
    ("Ulla sits left of Per, and Jon right of Per. Who is in the middle? Ulla or Per?", "steps"),
    ("Quelle est la capitale du Pérou ?", "direct"),
    ("Lies die Tabelle. Mai: 410, Juni: 385, Juli: 520. Wann war der Zuwachs am größten?", "steps"),
    ("Which topic fits best? Mail: find out why it stops\nLabels: repair, order, other", "direct"),
    ("Get the order details: 7 mugs at 4.25 each\nField: `amount_due`", "steps"),
    ("Read this invoice. No. 4471 Bolts 3 x 2.50 Total 7.50\nField: `is_paid`", "direct"),
    ("Take the equation out of this note: we know y = 2x + 1\nField: `tex`", "direct"),
    ("It was Friday 19 days ago. What day is tomorrow?\nLabels: Monday, Tuesday, Friday", "steps"),
    ("Rate this review. It broke after 2 days.\nLabels: positive, negative", "direct"),
)
NOTATION = _prompt(
    "Say what each text is the beginning of.\n"
    "code: a query, command or program, which a computer will run\n"
    "answer: a result, such as a formula, a move or an order",
    ("find . -name '*.log' -mtime", "code"),
    ("v - r * 24 * d", "answer"),
    ("db.sales.aggregate([{", "code"),
    ("Ra8#", "answer"),
    ("Ulla > Per > Jon", "answer"),
    ("tickets | summarize count() by", "code"),
    ("8 / (3 - 8 / 3)", "answer"),
    head="Text",
)
FIT = _prompt(
    "Say whether each value is the kind of thing that its field asks for.\n"
    "yes: it is, or it could be\n"
    "no: it is another kind of thing, or only describes what should be named",
    ("`supplier` (Name of the company)\nValue: Hartog & Sons", "yes"),
    ("`supplier` (Name of the company)\nValue: a local firm", "no"),
    ("`colour`\nValue: 3 kg", "no"),
    ("`ship` (The ship's name)\nValue: never mind", "yes"),
    ("`port` (Harbour town)\nValue: Portugal", "no"),
    ("`dose` (How much to take)\nValue: två tabletter", "yes"),
    ("`doctor` (Who is to be seen)\nValue: Bitte", "no"),
    ("`vehicle` (The word for its kind)\nValue: van", "yes"),
    ("`port` (Harbour town)\nValue: Ostvik", "yes"),
    ("`play` (Title of the play)\nValue: comedies", "no"),
    head="Field",
)
USE = _prompt(
    "Say whether each tool helps with its request. Do not carry it out.\n"
    "yes: it does what is asked, or a part of it, or finds a fact that is needed\n"
    "no: it does something else, even if on the same subject",
    ("Do I need a coat in Graz?\nTool: forecast (The weather in a town)", "yes"),
    ("Who wrote this hymn?\nTool: play_track (Plays a piece of music)", "no"),
    ("How heavy is a 2 m oak beam?\nTool: beam.deflection (How far a beam bends)", "no"),
    ("Storniere Auftrag 88 und sag Ines Bescheid.\nTool: cancel_order", "yes"),
    ("Round 7.46 to one place.\nTool: calc (Evaluates an expression)", "yes"),
    ("When does the ferry leave?\nTool: ferry_fare (The price of a crossing)", "no"),
)


def is_sorting(messages: Messages) -> bool:
    return messages[:-1] in (PURPOSE, SPELLING, EFFORT, NOTATION, FIT, USE)


def to_sort(prompt: Messages, conversation: Messages, addition: str = "") -> Messages:
    shown = [message for message in conversation[:1] if message.role == "system"]
    # The edges of some passages say nothing of the request.
    own = [part for part in conversation[-1].parts if not is_passages(part)]
    last = Message("user", tuple(own)) if own else conversation[-1]
    texts = (" ".join(_LONG_LIST.sub(r"\1", message.text).split()) for message in (*shown, last))
    request = " ".join(t if len(t) < 2 * _EDGE else f"{t[:_EDGE]} ... {t[-_EDGE:]}" for t in texts)
    return (*prompt, Message.of("user", f"Request: {request}{addition}"))
