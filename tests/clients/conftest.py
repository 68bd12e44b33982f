"""`make test-clients` runs these in an environment of their own, against a real `draftcast serve`.

schemathesis and draftcast need different versions of jsonschema-rs.
"""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

COMMAND = Path(__file__).parents[2] / ".venv/bin/draftcast"


@contextmanager
def served(*options):
    command = [COMMAND, "serve", "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(line for line in server.stderr if line.startswith("Serving")).split()[-1]
        finally:
            server.terminate()
            assert "Traceback" not in server.communicate()[1]


@pytest.fixture(scope="module")
def url():
    """The default model: smaller ones cannot choose a tool."""
    with served("--draft-tokens", "128") as url:
        yield url


@pytest.fixture(scope="module")
def quick_url():
    budgets = "--draft-tokens", "4", "--max-tokens", "8", "--max-budget", "16"
    with served("--model", "HuggingFaceTB/SmolLM2-135M-Instruct", *budgets) as url:
        yield url
