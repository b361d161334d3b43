import json

import pytest

from tokviz.cli.main import main


@pytest.fixture
def run(capsys):
    """A command's exit status, and its JSON or else its text."""

    def run(*words):
        status = main([*map(str, words)])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in words and status < 2 else out + err

    return run
