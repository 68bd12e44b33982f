"""Generated requests, valid and invalid, from our own OpenAPI document."""

import subprocess
import sys
from pathlib import Path


def test_schemathesis(quick_url, tmp_path):
    # A schema cannot say that the messages must ask something, so some valid bodies get a 400.
    options = "--max-examples 50 --seed 0 --phases coverage,fuzzing"
    options += " --exclude-checks positive_data_acceptance"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{quick_url.removesuffix('/v1')}/openapi.json",
    ]
    assert subprocess.run([*command, *options.split()], cwd=tmp_path, check=False).returncode == 0
