import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent


def test_an_installed_copy_works_outside_the_checkout(tmp_path):
    target = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, ROOT]
    subprocess.run(install, check=True, capture_output=True)
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(target)}}

    command = [target / "bin" / "tokviz", "show", "demo:pa", "--text", "a", "--json"]
    assert json.loads(subprocess.check_output(command, **options))["results"][0]["round_trip"]

    code = (
        "from tokviz.runtime.resources import *; print(SAMPLE_TEXTS, STREAMLIT_CONFIG, sep='\\n')"
    )
    for line in subprocess.check_output(
        [sys.executable, "-c", code], text=True, **options
    ).splitlines():
        assert Path(line).is_relative_to(target)
        assert Path(line).exists()
    assets = [
        file for file in (ROOT / "tokviz").rglob("*") if file.suffix in (".js", ".css", ".svg")
    ]
    assert assets
    assert all((target / file.relative_to(ROOT)).is_file() for file in assets)
