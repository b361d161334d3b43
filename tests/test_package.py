"""The wheel holds all that tokviz needs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


def files_under(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder) for file in files if "__pycache__" not in file.parts}


def test_an_installed_copy_works_outside_the_checkout(tmp_path):
    target = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, ROOT]
    subprocess.run(install, check=True, capture_output=True)
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(target)}}

    command = [target / "bin" / "tokviz", "show", "demo:pa", "--text", "a", "--json"]
    assert json.loads(subprocess.check_output(command, **options))["results"][0]["round_trip"]

    for name in ("SAMPLE_TEXTS", "STREAMLIT_CONFIG"):
        code = f"from tokviz.runtime.resources import {name}; print({name}, end='')"
        resource = Path(subprocess.check_output([sys.executable, "-c", code], text=True, **options))
        assert resource.is_relative_to(target)
        assert resource.exists()

    # Not only modules: scripts, styles, templates and the demos too.
    assert files_under(ROOT / "tokviz") - files_under(target / "tokviz") == set()
