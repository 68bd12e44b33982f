import io
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from draftcast import Generator
from draftcast.cli import main
from draftcast.engines.embedded.engine import EmbeddedEngine
from tests.toy import ToyRuntime, says

# For PyTorch. The tests start many thread pools, and on a few cores each then waits for the others.
os.environ.setdefault("OMP_NUM_THREADS", "1")

SHARED = Path(__file__).parents[2] / "shared"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def shared(name):
    """A file or folder of benchmark data, which is not part of the repository."""
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is absent")
    return SHARED / name


def json_lines(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def record(**properties):
    """An object schema in which every property is required."""
    properties = {k: {"type": v} if isinstance(v, str) else v for k, v in properties.items()}
    return {"type": "object", "properties": properties, "required": list(properties)}


def kinds(result):
    return [intervention.kind for intervention in result.interventions]


def chances(result):
    return {field.pointer: field.chance for field in result.fields}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


@pytest.fixture(scope="session", autouse=True)
def one_core():
    """Each test process keeps to one core, where its threads hand work over far sooner."""
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    if worker and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[int(worker.removeprefix("gw")) % len(cores)]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("draftcast.engines.embedded.llamacpp.runtime.physical_cores", lambda: 1)
        yield


@pytest.fixture(autouse=True)
def prefixes(tmp_path_factory, monkeypatch):
    """No test finds what another has saved."""
    folder = tmp_path_factory.getbasetemp() / f"cache-{time.time_ns()}"
    monkeypatch.setattr("draftcast.engines.embedded.saved_prefixes.cache_folder", lambda: folder)
    return folder / "prefixes"


@pytest.fixture(scope="session")
def small():
    with Generator(SMALL_MODEL) as generator:
        yield generator


def echo(prompt, reply, vocabulary):
    """Answers with the prompt's first line."""
    line = prompt.split(b"<|user|>")[1].split(b"<|end|>")[0].split(b"\n")[0].decode()
    if line == "crash":
        raise MemoryError("out of memory")
    return says(line)(prompt, reply, vocabulary)


@dataclass
class Run:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "draftcast.loader._load_llamacpp", lambda *_: EmbeddedEngine(ToyRuntime(echo))
    )
    (tmp_path / "n.json").write_text(json.dumps(record(n="integer")))

    def run(*arguments, stdin=b""):
        monkeypatch.setattr("sys.argv", ["draftcast", *arguments])
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        with pytest.raises(SystemExit) as exit_:
            main()
        return Run(exit_.value.code, *capsys.readouterr())

    return run
