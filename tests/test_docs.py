"""The manual's commands and code run as they are written."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    lines = (
        shlex.split(line, comments=True) for b in blocks(page, "sh") for line in b.splitlines()
    )
    # The others start the app or run make, which other tests do.
    return [words[1:] for words in lines if words[0] == "tokviz" and words[1].isalpha()]


@pytest.fixture(autouse=True)
def beside_the_samples(tmp_path, monkeypatch):
    (tmp_path / "sample_texts").symlink_to(ROOT / "sample_texts")
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("page", [*filter(commands, PAGES)], ids=lambda page: page.name)
def test_commands(page, run):
    for words in commands(page):
        status, output = run(*words)
        assert status == (words[0] == "diff"), output


@pytest.mark.slow
def test_python():
    found = [block for page in PAGES for block in blocks(page, "python")]
    assert found
    for block in found:
        exec(block, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / (target or page.name)
        assert file.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ]
