"""The real command on a toy model, which knows the answers in `cases` and nothing else."""

import json
import re
from unittest.mock import patch

from draftcast.cli import main
from draftcast.engines.embedded.engine import EmbeddedEngine
from tests.clients.cases import AGAIN, MARIA, TEXT, TRIP
from tests.toy import ToyRuntime, says

STEPS = {
    "Oslo": ("find_city", {"person": "Maria"}),
    "17 degrees": ("get_temperature", {"city": "Oslo"}),
}


def call(name, arguments):
    return json.dumps({"calls": [{"name": name, "arguments": arguments}]})


def tagged(**fields):
    """As DSPy's default adapter asks."""
    return "\n\n".join(f"<{name}>\n{value}\n</{name}>" for name, value in fields.items())


def react(prompt):
    steps = (step for result, step in STEPS.items() if result not in prompt)
    name, arguments = next(steps, ("submit", {"answer": "17 degrees"}))
    calls = {"tool_calls": [{"name": name, "args": arguments}]}
    return tagged(next_thought="Go on.", tool_calls=json.dumps(calls))


def script(prompt):
    """Each step needs what the client sent back of the step before."""
    last = prompt.rpartition("<|user|>")[2]
    wants_json = re.search("as JSON|a JSON object", last) or "Reply with only the answer" in prompt
    if "Put field tags" in last:
        return react(prompt) if TRIP in prompt else tagged(**MARIA.model_dump())
    if TRIP in prompt:
        for result, (name, arguments) in STEPS.items():
            if f"Result of {name}:\n{result}" not in prompt:
                return call(name, arguments)
        return json.dumps({"reply": "17 degrees"}) if wants_json else "17 degrees"
    if tool := re.search(r"You can call these tools:\n\n(\w+)", prompt):
        return call(tool[1], MARIA.model_dump())
    if AGAIN in prompt:
        return "Still 34." if re.search(r"assistant\W+Maria is 34", prompt) else "I forget."
    return json.dumps(MARIA.model_dump()) if wants_json else TEXT


def model(prompt, reply, vocabulary):
    return says(script(prompt.decode(errors="replace")))(prompt, reply, vocabulary)


if __name__ == "__main__":
    engine = EmbeddedEngine(ToyRuntime(model, context=16384))
    with patch("draftcast.loader._load_llamacpp", return_value=engine):
        main()
