"""A byte-level spelling has its text or its hex beside it, and any other spelling has nothing."""

import json
import re
import unicodedata

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import tokviz
from tests import real
from tests.analysis.diff.pairs import save
from tests.formats.bare_cases import gpt2_ranks, rank_lines
from tests.release.cases import page_text
from tests.scale import thorough
from tokviz.analysis.diff.pasted_ids import against_pasted
from tokviz.analysis.explain.explanation import explain, explain_token
from tokviz.loading.loader import load_tokenizers
from tokviz.model.piece import Piece
from tokviz.model.readings import reading
from tokviz.render.html import explain as explain_html
from tokviz.render.text import labels

TEXT = "Привет नमस्ते مرحبا 🦙\n"


@pytest.mark.parametrize(
    ("spelling", "data", "expected"),
    [
        ("ÐŁÑĢÐ¸Ð²ÐµÑĤ", "Привет".encode(), "Привет"),
        ("Ãĥ", "Ã".encode(), "Ã"),
        ("à¤¿", "\u093f".encode(), "◌\u093f"),
        ("é", b"\xe9", "E9"),
        ("ĠĊ", b" \n", "␣↵"),
        ("Ð°</w>", "а".encode(), "а"),
        *[("Ġthe", b" the", ""), ("▁é", " é".encode(), ""), ("##é", "é".encode(), "")],
        *[("é", "é".encode(), ""), ("Ġ", "Ġ".encode(), ""), ("<0xD0>", b"\xd0", "")],
        ("<s>", b"", ""),
    ],
)
def test_a_reading(spelling, data, expected):
    assert reading(spelling, data) == expected


def test_a_label_is_not_fooled_by_a_spelling_that_holds_its_own_text():
    assert labels.piece_label(Piece(0, "Ãĥ", "Ã".encode())) == "Ã"


def byte_level(*merges, lacking=""):
    """Return a byte-level `tokenizer.json` with these merges, and with `é` as an added token."""
    pieces = sorted(set(pre_tokenizers.ByteLevel.alphabet()) - {"é", *lacking})
    pieces += [left + right for left, right in merges]
    tokenizer = Tokenizer(models.BPE({p: id for id, p in enumerate(pieces)}, list(merges)))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_tokens(["é"])
    return json.loads(tokenizer.to_str())


DA = [("Ð", "´"), ("Ð", "°"), ("Ð´", "Ð°")]
"""The merges that make “да”."""
HOSTILE = [("ě", "["), ("<", "b"), ("<b", ">"), ("<b>", "ě["), ("Â", "Ľ"), ("<b>ě[", "ÂĽ")]
"""The merges that make a tag, an escape sequence and the control character CSI into one piece."""


@pytest.fixture
def pair(tmp_path):
    """Return a function from merges to two files, the second without the last merge."""

    def files(merges):
        old, new = byte_level(*merges), byte_level(*merges)
        new["model"]["merges"].pop()
        return save(old, tmp_path / "old"), save(new, tmp_path / "new")

    return files


def why(file, text):
    """Return the HTML of “Why this token?” for the text's first token."""
    (handle,) = load_tokenizers([file])
    id = tokviz.load(file).encode(text)[0]
    explanation = explain_token(handle, text, id, 0, specials=True)
    (reason,) = explanation.reasons
    forest = explain_html.forest(reason, 1) if reason.merging else ""
    return explain_html.verdict(reason, 0), forest, explain_html.pipeline(explanation)


def test_every_command_shows_readings(pair, run, tmp_path):
    old, new = pair(DA)
    for words, shown in [
        (["show", old, "--text", "да"], r"Ð´Ð° +да +d0 b4"),
        (["show", old, "--text", "да", "--explain"], r"“Ð´Ð°” \(да\) 3 merges"),
        (["show", old, "--text", "да", "--explain"], r"── Ð´ \(д\) +step 1"),
        (["diff", old, new], r"The merge Ð´ \(д\) \+ Ð° \(а\) \(rank 2\) was removed"),
        (["diff", old, new], r"old Ð´Ð° \(да\)\n +new Ð´ \(д\) Ð° \(а\)"),
        (["diff", old, new, "--text", "x"], r"model +The merge Ð´ \(д\)"),
        (["lint", new], r"makes 1 piece: Ð´Ð° \(да\)\."),
    ]:
        assert re.search(shown, run(*words)[1])
    run("snapshot", old, "--out", tmp_path / "snapshot")
    replacing = {"type": "Replace", "pattern": {"String": "д"}, "content": "а"}
    save(byte_level(*DA) | {"normalizer": replacing}, new)
    assert "old Ð´ (д)" in run("check", new, tmp_path / "snapshot")[1]


def test_the_pages_show_readings(pair):
    old, new = pair(DA)
    report = " ".join(page_text(tokviz.diff(old, new).to_html()))
    assert "The merge Ð´ (д) + Ð° (а)" in report
    assert "Ð´Ð° да Ð´ д Ð° а" in report
    assert "Ð´Ð° (да)" in tokviz.lint(new).to_html()
    verdict, forest, pipeline = (" ".join(page_text(html)) for html in why(old, "да"))
    assert verdict.startswith("Ð´Ð° да → Ð´Ð° да")
    assert forest.startswith("Ð´ д Ð D0 ° B0")
    assert pipeline.count("Ð´Ð° да") == 2


def test_the_sentence_on_pasted_ids(pair):
    (handle,) = load_tokenizers([pair(DA)[0]])
    sentence, _ = against_pasted(handle, "да", [handle.backend.find("Ð´")])
    assert "Ð´Ð° (да)" in sentence
    assert "Ð´ (д)" in sentence


def test_a_byte_that_the_vocabulary_lacks(run, tmp_path):
    file = save(byte_level(lacking="Ð"), tmp_path / "t")
    assert "lacks “Ð” (D0) by itself" in run("show", file, "--text", "aд", "--explain")[1]


def test_text_is_never_read_as_a_spelling(pair, run):
    """In the byte-level alphabet, `é` would be the byte E9."""
    old, _ = pair(DA)
    for name in (old, "bytes", "demo:unigram", "demo:char"):
        assert "E9)" not in run("show", name, "--text", "é", "--explain")[1]
    assert "E9" not in "".join(why(old, "é"))


def test_a_reading_stays_text(pair, run):
    old, new = pair(HOSTILE)
    text = "<b>\x1b[\x9b"
    printed = [run("show", old, "--text", text, "--explain"), run("diff", old, new)]
    printed = [output for _, output in [*printed, run("lint", new)]]
    pages = [*why(old, text), tokviz.diff(old, new).to_html(), tokviz.lint(new).to_html()]
    assert all("(<b>⟨ESC⟩[⟨U+009B⟩)" in output for output in printed)
    for page in pages:
        assert "&lt;b&gt;⟨ESC⟩[⟨U+009B⟩" in page
        assert "<b>⟨ESC⟩" not in page
    for output in [*printed, *pages]:
        assert {c for c in output if unicodedata.category(c) == "Cc"} <= {"\n"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "whisper", "ranks", "gguf"])
def test_each_reading_is_what_the_library_decodes(name, outside_data, tmp_path):
    file = outside_data / "llama-cpp-vocabs" / "ggml-vocab-falcon.gguf"
    if name == "ranks":
        file = tmp_path / "ranks"
        file.write_bytes(rank_lines(gpt2_ranks()))
    elif name != "gguf":
        file = real.path(name)
    explanation = explain(load_tokenizers([file])[0], TEXT)
    nodes = [n for reason in explanation.reasons for n in reason.merging.steps]
    spellings = [*explanation.words, *explanation.pieces, *(node.piece for node in nodes)]
    for spelling in set(spellings) - {"Ġ"}:
        shown, decoded = (
            explanation.speller.reading(spelling),
            decoders.ByteLevel().decode([spelling]),
        )
        if "\ufffd" in decoded:
            assert bytes.fromhex(shown).decode(errors="replace") == decoded
        else:
            assert shown.removeprefix("◌") == decoded.replace(" ", "␣").replace("\n", "↵")
    assert explanation.speller.reading(explanation.words[0]) == "Привет"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bert", "t5", "mistral", *map(thorough, ["xlmr", "xlmr-spm"])])
def test_a_vocabulary_that_spells_text_as_text_has_no_readings(name):
    (handle,) = load_tokenizers([real.path(name)])
    assert [p for p in handle.backend.pieces if reading(p.spelling, p.bytes)] == []
