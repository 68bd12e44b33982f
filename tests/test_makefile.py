"""How `make install` finds a Python. The Pythons here are scripts that note what they are asked."""

import shutil
import subprocess
from pathlib import Path

import pytest

MAKE = shutil.which("make")
pytestmark = pytest.mark.skipif(not MAKE, reason="make is absent")
PYTHON = """#!/bin/sh
case "$*" in
  *version_info*) exit {is_old} ;;
  -c*) exit 0 ;;
esac
echo "$0 $*" >> calls
case "$*" in
  *venv*) mkdir -p .venv/{programs} && cp "$0" .venv/{programs}/python ;;
esac
"""


@pytest.fixture
def folder(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "Makefile", tmp_path)
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "path").mkdir()
    for name in ("cp", "mkdir", "touch", "echo"):
        (tmp_path / "path" / name).symlink_to(shutil.which(name))
    return tmp_path


def python(path, *, is_old=False, programs="bin"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(PYTHON.format(is_old=int(is_old), programs=programs))
    path.chmod(0o755)


def install(folder, *arguments):
    command, environment = [MAKE, "install", *arguments], {"PATH": str(folder / "path")}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("programs", ["bin", "Scripts"])
def test_an_old_python_and_its_environment_are_passed_over(folder, programs):
    python(folder / "path/python3", is_old=True)
    python(folder / f".venv/{programs}/python", is_old=True)
    python(folder / "path/python3.12", programs=programs)
    assert [install(folder).returncode for _ in range(2)] == [0, 0]
    made, installed = (folder / "calls").read_text().splitlines()
    assert made.endswith("python3.12 -m venv --clear .venv")
    assert installed.startswith(f".venv/{programs}/python -m pip install")


def test_a_good_environment_needs_no_other_python(folder):
    python(folder / ".venv/bin/python")
    assert install(folder).returncode == 0
    assert "-m venv" not in (folder / "calls").read_text()


@pytest.mark.parametrize("arguments", [[], ["PYTHON=python3"]])
def test_without_a_recent_python_it_says_what_to_install(folder, arguments):
    python(folder / "path/python3", is_old=True)
    run = install(folder, *arguments)
    assert run.returncode
    assert "needs Python 3.11 or newer" in run.stderr
    assert not (folder / ".venv").exists()
