"""The manual's commands and code run as they are written."""

import re
import shlex
from pathlib import Path

import pytest

from tests import real
from tests.scale import THOROUGH

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")])


def blocks(page, language):
    """Return the page's fenced blocks in this language."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    """Return the arguments of each tokviz subcommand in the page's `sh` blocks.

    The other lines start the app or run make, which other tests do.
    """
    found = []
    for line in "".join(blocks(page, "sh")).splitlines():
        match shlex.split(line, comments=True):
            case ["tokviz", subcommand, *arguments] if subcommand.isalpha():
                found.append([subcommand, *arguments])
    return found


def sessions(page):
    """Return the arguments of each command in the page's `console` blocks, and the lines shown."""
    parts = "".join(blocks(page, "console")).split("$ tokviz ")[1:]
    return [(shlex.split(command), shown) for command, *shown in map(str.splitlines, parts)]


SHOWN = [words for page in PAGES for words, _ in sessions(page)]


def anchors(page):
    """Return the anchors that GitHub makes of the page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.fixture(autouse=True)
def beside_the_samples(tmp_path, monkeypatch):
    (tmp_path / "sample_texts").symlink_to(ROOT / "sample_texts")
    monkeypatch.chdir(tmp_path)


def test_the_manuals_commands_and_output_are_found():
    """The tests below would otherwise run on no page."""
    assert any(map(commands, PAGES))
    assert SHOWN


@pytest.mark.slow
@pytest.mark.parametrize("page", [*filter(commands, PAGES)], ids=lambda page: page.name)
@pytest.mark.usefixtures("fewer_probes")
def test_commands(page, run):
    for words in commands(page):
        if not THOROUGH and words[0] == "edit" and any({*words} < {*w} for w in SHOWN):
            continue  # The next test runs it with more options, and it takes many seconds.
        status, output = run(*words)
        shows_a_fault = words[0] in ("diff", "history", "audit") and page.name != "engines.md"
        assert status == shows_a_fault, output


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
@pytest.mark.usefixtures("fewer_probes")
def test_the_output_that_is_shown_is_real(page, run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    for words, shown in sessions(page):
        output = "".join(f"{line.rstrip()}\n" for line in run(*words)[1].splitlines())
        pattern = "".join("(.*\n)+?" if line == "…" else re.escape(line) + "\n" for line in shown)
        assert re.fullmatch(pattern, output), output


@pytest.mark.slow
def test_python():
    found = [block for page in PAGES for block in blocks(page, "python")]
    assert found
    for block in found:
        # transformers would ask the Hub for a listing that a mirror may lack, and keep trying.
        exec(block.replace('"openai-community/gpt2"', repr(str(real.abridged("gpt2")))), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / (target or page.name)
        assert file.exists()
        if anchor:
            assert anchor in anchors(file)
