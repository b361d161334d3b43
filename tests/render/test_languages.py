"""A group gets a language's name only where it must be that language."""

import csv
import subprocess
import sys

import pytest

import tokviz
from tokviz.render.charts import stats as charts
from tokviz.render.text.languages import group_labels


def names(groups):
    """Return the names that a corpus with these groups is given."""
    labels = group_labels(groups.split())
    return [label.removesuffix(f" ({group})") for group, label in labels.items() if label != group]


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ("hin_Deva", ["Hindi"]),
        ("swh_Latn dev ell_Grek py", ["Swahili", "Modern Greek"]),
        ("war_Latn cat_Latn jav_Java", ["Waray", "Catalan", "Javanese"]),
        ("zh-Hans sr-Latn-RS", ["Chinese", "Serbian"]),
        ("pt-BR de_DE es-419", ["Portuguese", "German", "Spanish"]),
        ("en", ["English"]),
        ("en de cs", ["English", "German", "Czech"]),
        ("eng deu fin", ["English", "German", "Finnish"]),
        ("en cs", ["English"]),
        ("eng_Latn hin_Deva cs", ["English", "Hindi"]),
    ],
)
def test_languages_are_named(groups, expected):
    assert names(groups) == expected


WORDS = ["dev", "test", "val", "new", "old", "web", "doc", "all", "src", "py", "cs", "sh"]


@pytest.mark.parametrize(
    "groups",
    [
        *WORDS,
        " ".join(WORDS),
        *["cs sh", "cs ts pl ml el", "en py cs", "de fr uk ca", "hi lo", "eng law med bio"],
        *["dev_Latn src_Latn all_Thai", "cpp_Java", "hin_Text", "und_Latn", "hr-US it-US"],
        *["en-de de-en", "en_XX", "EN", "hin_Deva\u200b", "../en"],
    ],
)
def test_what_only_looks_like_a_code_is_not(groups):
    assert names(groups) == []


@pytest.mark.parametrize("word", WORDS)
def test_a_word_beside_a_language_is_not_named(word):
    for language in ("en", "eng", "eng_Latn", "pt-BR"):
        assert group_labels([language, word])[word] == word


def test_many_languages_bear_rare_codes_out():
    common = "en de fr es ru zh ja ko pt ar nl tr vi th sv fi da hu ro bg cs pl it id he ur ta te"
    labels = group_labels([*common.split(), "ceb", "simple", "new", "als"])
    assert labels["ceb"] == "Cebuano (ceb)"
    assert [group for group, label in labels.items() if group == label] == ["simple", "new", "als"]


@pytest.mark.slow
def test_every_language_of_flores_200():
    from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

    codes = [*FAIRSEQ_LANGUAGE_CODES, "arb_Latn", "min_Arab", "sat_Olck"]
    assert len(codes) > 200
    assert [code for code in codes if not names(code)] == []


@pytest.mark.slow
def test_the_table_of_languages_is_loaded_only_for_a_code():
    code = (
        "import sys; from tokviz.render.text.languages import group_labels; "
        "group_labels(['lines', 'dev']); sys.exit('pycountry' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "corpus"
    folder.mkdir()
    (folder / "eng_Latn.txt").write_text("yes\nno\n", encoding="utf-8")
    (folder / "hin_Deva.txt").write_text("हाँ\nनहीं\n", encoding="utf-8")
    return folder


@pytest.mark.parametrize("command", [["stats", "bytes"], ["diff", "demo:bpe", "bytes"]])
def test_people_get_names_and_programs_codes(command, corpus, run, tmp_path):
    page = tmp_path / "out.html"
    assert "Hindi (hin_Deva)" in run(*command, "--corpus", corpus, "--html", page)[1]
    assert "Hindi (hin_Deva)" in page.read_text(encoding="utf-8")
    output = str(run(*command, "--corpus", corpus, "--json")[1])
    assert "'hin_Deva'" in output
    assert "Hindi" not in output


def test_the_csv_has_codes(corpus, run, tmp_path):
    run("stats", "bytes", "--corpus", corpus, "--csv", tmp_path / "out.csv")
    rows = csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row["group"] for row in rows] == ["eng_Latn", "hin_Deva"]


def test_a_named_row_keeps_its_shade(corpus):
    assert "rgb(230 159 0 / 50%)" in tokviz.stats("bytes", corpus=corpus).to_html()


def test_the_charts_show_names_and_select_codes(corpus):
    stats = tokviz.stats("bytes", corpus=corpus)
    heat_map, premiums = (
        charts.heat_map(stats, "tokens").to_dict(),
        charts.premiums(stats).to_dict(),
    )
    for spec, layer in ((heat_map, heat_map["layer"][0]), (premiums, premiums)):
        (rows,) = spec["datasets"].values()
        axis = layer["encoding"]["y"]["field"]
        assert [row[axis] for row in rows] == ["English (eng_Latn)", "Hindi (hin_Deva)"]
        assert [row["group"] for row in rows] == ["eng_Latn", "hin_Deva"]
    assert heat_map["params"][0]["select"]["fields"] == ["tokenizer", "group"]
    assert premiums["title"] == "Premium over English (eng_Latn)"
