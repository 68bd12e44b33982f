"""No test runs the benchmarks, so a name that moves could break one unseen."""

import ast
from importlib import import_module
from pathlib import Path

import pytest

SCRIPTS = sorted((Path(__file__).parents[1] / "benchmarks").rglob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_a_benchmark_imports_names_that_exist(script):
    for node in ast.walk(ast.parse(script.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("draftcast"):
            names = [alias.name for alias in node.names]
            __import__(node.module, fromlist=names)  # Loads those that are submodules.
            assert [name for name in names if not hasattr(import_module(node.module), name)] == []
