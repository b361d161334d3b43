"""A warning is a banner. Which of a directory's files was read is small print."""

import re
import shutil

import pytest

import tokviz
from tokviz.loading.loader import load_tokenizers
from tokviz.render.html import diff as diff_html
from tokviz.runtime.resources import DEMOS

ASIDE = "Read tokenizer.json. The directory also holds vocab.txt."


@pytest.fixture
def folder(tmp_path):
    shutil.copy(DEMOS / "chat" / "tokenizer.json", tmp_path)
    (tmp_path / "vocab.txt").write_text("[UNK]\n[CLS]\n[SEP]\na\n##a\n")
    return tmp_path


def paragraphs(html, css_class):
    return " ".join(re.findall(rf'<p class="{css_class}"[^>]*>(.*?)</p>', html))


def test_the_info_tells_an_aside_from_a_warning(folder):
    whole, bare = (handle.info for handle in load_tokenizers([folder, folder / "vocab.txt"]))
    assert (whole.notices, whole.asides, whole.warnings) == ([ASIDE], [ASIDE], [])
    assert bare.warnings == bare.notices != []


@pytest.mark.parametrize(
    "analyse",
    [
        lambda folder: tokviz.show(folder, text="a"),
        lambda folder: tokviz.diff(folder, folder, text="a"),
        lambda folder: tokviz.lint(folder),
        lambda folder: tokviz.stats(folder, corpus=folder / "vocab.txt"),
    ],
    ids=["show", "diff", "lint", "stats"],
)
def test_a_report_has_an_aside_in_small_print(analyse, folder):
    result = analyse(folder)
    assert ASIDE in str(result.to_dict())
    assert ASIDE in paragraphs(result.to_html(), "tv-about")
    assert ASIDE not in paragraphs(result.to_html(), "tv-note")


def test_the_apps_verdict_has_warnings_in_the_apps_words(folder):
    banner = diff_html.verdict(tokviz.diff(folder, folder / "vocab.txt", text="a"))
    assert "Change that under Options." in paragraphs(banner, "tv-note")
    assert "also holds" not in banner
