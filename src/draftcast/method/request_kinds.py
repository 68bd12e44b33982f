"""Prompts that sort a request into a kind.

Asked about a request in its own conversation, small models call everything extraction. Shown it
after solved examples, which stay cached, they sort it far better.
"""

from draftcast.messages import Message, Messages

_EDGE = 160  # Characters at each end of a message, which is where instructions stand.


def _prompt(instruction: str, *examples: tuple[str, str]) -> Messages:
    turns = [(Message.of("user", f"Request: {a}"), Message.of("assistant", b)) for a, b in examples]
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


def to_sort(prompt: Messages, conversation: Messages, addition: str = "") -> Messages:
    shown = [message for message in conversation[:1] if message.role == "system"]
    texts = (" ".join(message.text.split()) for message in (*shown, conversation[-1]))
    request = " ".join(t if len(t) < 2 * _EDGE else f"{t[:_EDGE]} ... {t[-_EDGE:]}" for t in texts)
    return (*prompt, Message.of("user", f"Request: {request}{addition}"))
