"""The Vercel AI SDK. Each case runs whole, and then streamed."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clients.cases import AGAIN, MARIA, QUESTION, TEXT, TRIP


@pytest.fixture(params=["default", "chat", "anthropic"])
def run(request, url):
    # As text, so that its imports are found beside this environment's packages.
    script = Path(__file__).with_name("vercel.mjs").read_text()

    def run(*arguments):
        command = ["node", "--input-type=module", "-e", script, url, request.param, *arguments]
        return json.loads(subprocess.check_output(command, cwd=sys.prefix))

    return run


def test_structured_output(run):
    assert run("structured", TEXT) == [MARIA.model_dump()] * 2


def test_a_second_turn(run):
    whole, streamed = run("turns", QUESTION, AGAIN)
    assert "34" in whole
    assert "34" in streamed


def test_a_tool_loop(run, trip):
    for answer, trip.called in run("tools", TRIP):
        trip.check(answer)
