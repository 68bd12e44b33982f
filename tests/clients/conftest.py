"""`make test-clients` runs these in an environment of their own, against a real `draftcast serve`.

schemathesis and draftcast need different versions of jsonschema-rs.
"""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.clients.cases import Trip

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".venv" / Path(sys.executable).relative_to(sys.prefix).with_stem("python")
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# The clients talk only to our server: no traces, and no lists of prices. Some read these on import.
os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_MODE": "PRODUCTION",  # Otherwise it loads any .env file above it.
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "true",
    "OPENAI_API_KEY": "unused",
    "ANTHROPIC_API_KEY": "unused",
}


def _stay_here(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        pytest.fail(f"A client looked up {arguments[0]}. Turn that off above.")


sys.addaudithook(_stay_here)


def pytest_addoption(parser):
    parser.addoption("--model", default="", help="A model's name, or `toy`. By default, ours.")


@contextmanager
def served(model, *options):
    program = "tests.clients.toy_server" if model == "toy" else "draftcast"
    command = [PYTHON, "-m", program, "serve", "--port", "0", *options]
    command += ["--model", model] if model not in ("", "toy") else []
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(line for line in server.stderr if line.startswith("Serving")).split()[-1]
        finally:
            server.terminate()
            assert "Traceback" not in server.communicate()[1]


@pytest.fixture(scope="session")
def model(pytestconfig):
    return pytestconfig.getoption("model")


@pytest.fixture(scope="session")
def url(model):
    budgets = "--draft-tokens", "128", "--max-tokens", "256", "--max-budget", "256"
    with served(model, *budgets) as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", url)
        yield url


@pytest.fixture(scope="module")
def quick_url(model):
    budgets = "--draft-tokens", "4", "--max-tokens", "8", "--max-budget", "16"
    with served(model or SMALL_MODEL, *budgets) as url:
        yield url


@pytest.fixture
def able(model):
    if model == SMALL_MODEL:
        pytest.skip("this model can neither choose a tool nor keep to a format unaided")


@pytest.fixture
def trip(able):
    return Trip()
