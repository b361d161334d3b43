"""The text of a finding or a cause shows its fault when Inspect opens it, or else there is none.

Inspect runs the text with the template's tokens and no other option. It draws nothing for the empty
text, and of the decoded text it shows only where that departs from the original.
"""

import json
import random
import re

import pytest

import tokviz
from tests import real, slow, zoo
from tests.analysis.diff import mutations, test_keys
from tests.analysis.diff.pairs import CUT, save
from tests.analysis.diff.test_keys import TEMPLATE, bpe, with_tokens
from tests.analysis.inspecting import checked_texts, opened
from tests.release.inputs import write_inputs
from tests.scale import scaled, thorough
from tokviz.runtime.resources import DEMOS

pytestmark = pytest.mark.usefixtures("fewer_probes")

DEMO_NAMES = [f"demo:{d.name}" for d in sorted(DEMOS.iterdir()) if d.is_dir()]
NO_TYPED_SPECIALS = {"demo:codepoint", "demo:unigram"}
NO_TEXT_CAN_SHOW = {
    *["baked-dropout", "id-gap", "duplicate-id", "added-id-mismatch", "pad-is-unk"],
    *["files-disagree", "broken-file", "chat-template-fails", "class-rebuilds-pipeline"],
    *["no-generation-marks", "prompt-not-prefix", "stream-decode-differs"],
    *["template-crashes", "template-drops-content", "template-leaks-repr", "turn-not-closed"],
    *["template-depends-on-date", "no-chat-template", "needs-transformers-5"],
    "unknown-pre-tokenizer",
}


def shows_the_finding(finding, result):
    if finding.code == "encoding-fails" or result is None:
        return result is None and finding.code in ("encoding-fails", "missing-bytes")
    named = [token for token in result.tokens if token.piece in finding.message]
    losses = {loss.kind for loss in result.losses}
    match finding.code:
        case "missing-bytes" | "byte-fallback-off":
            return bool(losses & {"dropped", "unknown"})
        case "lossy-round-trip":
            return not result.round_trip and "truncated" not in losses
        case "marker-not-token":
            return not any(t.kind in ("added", "special") for t in named)
        case "baked-truncation":
            return "truncated" in losses
        case "baked-padding":
            return any(token.inserted for token in result.tokens)
        case "template-id-mismatch":
            return any(t.inserted and f"the id {t.id}," in finding.message for t in result.tokens)
        case "double-bos":
            return result.ids[0] == result.ids[1]
        case "unreachable-token":
            listed = re.split(", | and ", finding.message.partition(": ")[2].removesuffix("."))
            return not any(token.piece in listed for token in result.tokens)
        case "pad-is-eos" | "special-in-text" | "control-not-special" | "under-trained-token":
            return any(not token.inserted for token in named)
        case "added-token-splits-words":
            return len(result.ids) > 1 and any(t.kind in ("added", "special") for t in named)
        case "added-token-changes-spacing":
            return not result.round_trip and bool(named)
        case "embedding-rows" | "config-id-mismatch" | "turn-end-not-stop":
            return any(not token.inserted for token in named)
    raise AssertionError(f"What does a text show of {finding.code}?")


def lint_texts(name, **options):
    """Check each finding's text, and return the texts by code."""
    tokenizer = tokviz.load(name)
    findings = tokviz.lint(tokenizer, **options).findings
    for finding in findings:
        if finding.code in NO_TEXT_CAN_SHOW:
            assert finding.inspect_text is None
        elif finding.inspect_text is not None:
            lane = tokviz.load(tokenizer._handle.file) if finding.in_file else tokenizer
            assert shows_the_finding(finding, opened(lane, finding.inspect_text)), finding
        elif finding.example and finding.code != "unreachable-token":
            assert not shows_the_finding(finding, opened(tokenizer, finding.example)), finding
    return {finding.code: finding.inspect_text for finding in reversed(findings)}


@pytest.mark.parametrize("name", DEMO_NAMES)
def test_the_findings_of_a_demo(name):
    texts = lint_texts(name)
    assert texts["lossy-round-trip" if name in NO_TYPED_SPECIALS else "special-in-text"]


def test_plain_bytes_have_no_fault_for_a_text_to_show():
    assert not any(lint_texts("bytes").values())


@pytest.mark.parametrize("name", slow.params(zoo.NAMES, quick=zoo.QUICK))
def test_the_findings_in_the_zoo(name, tmp_path):
    texts = lint_texts(zoo.build(name, tmp_path))
    assert texts["baked-truncation" if name.startswith("cut-") else "lossy-round-trip"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *("smollm2", "bert", "t5-spm"),
        *map(thorough, ["t5", "gpt2", "roberta", "whisper", "xlmr", "xlmr-spm"]),
    ],
)
def test_the_findings_of_a_published_tokenizer(name):
    folder = real.abridged(name) if name in real.JSON else real.path(name).parent
    assert any(lint_texts(folder / real.HUB[name][1]).values())


@pytest.mark.slow
def test_an_under_trained_token():
    texts = lint_texts(real.path("gpt2"), weights="hf:openai-community/gpt2")
    assert texts["under-trained-token"]


def padded(length, pad_id=0):
    padding = {"strategy": {"Fixed": length}, "direction": "Right", "pad_type_id": 0}
    return {"padding": padding | {"pad_id": pad_id, "pad_token": "?"}}


def template(*pieces):
    single = [{"SpecialToken": {"id": piece, "type_id": 0}} for piece in pieces]
    single.append({"Sequence": {"id": "A", "type_id": 0}})
    tokens = {"x": {"id": "x", "ids": [1], "tokens": ["x"]}}
    processor = {"type": "TemplateProcessing", "single": single, "pair": single}
    return {"post_processor": processor | {"special_tokens": tokens}}


WITHOUT_A = bpe(["t", "h", "e"], [], unk_token=None)
WRONG_IDS = {"post_processor": TEMPLATE | {"cls": ["x", 3]}}


@pytest.mark.parametrize(
    ("code", "tree", "has_text"),
    [
        ("baked-truncation", bpe() | {"truncation": CUT}, True),
        ("baked-truncation", WITHOUT_A | {"truncation": CUT}, True),  # It drops the example.
        ("baked-truncation", bpe() | {"truncation": CUT | {"max_length": 10**6}}, False),
        ("encoding-fails", bpe() | {"truncation": CUT | {"strategy": "OnlySecond"}}, True),
        ("encoding-fails", bpe(unk_token="<gone>"), True),
        ("baked-padding", bpe() | padded(8), True),
        ("baked-padding", bpe() | padded(1), False),
        ("template-id-mismatch", bpe() | WRONG_IDS, True),
        ("template-id-mismatch", bpe() | padded(8, pad_id=2), True),
        ("template-id-mismatch", bpe() | padded(1, pad_id=2), False),
        ("double-bos", bpe() | template("x", "x"), True),
        ("special-in-text", with_tokens("<s>", special=True), True),
        ("special-in-text", with_tokens("sep", special=True, single_word=True), True),
        ("control-not-special", with_tokens("<|end|>"), True),
        ("unreachable-token", bpe(merges=[]), True),
        ("unreachable-token", bpe(merges=[]) | {"truncation": CUT | {"max_length": 1}}, False),
        ("lossy-round-trip", WITHOUT_A, True),
        ("baked-dropout", bpe(dropout=0.5), False),
    ],
)
def test_a_kind_of_finding(code, tree, has_text, tmp_path):
    assert bool(lint_texts(save(tree, tmp_path / "t"))[code]) == has_text


@pytest.mark.parametrize("special", [True, False])
def test_padding_that_is_eos(special, tmp_path):
    """A piece that is neither an added token nor made by a merge cannot be typed."""
    tree = with_tokens("</s>", special=True) if special else bpe([*test_keys.PIECES, "</s>"])
    save(tree, tmp_path / "tokenizer.json")
    config = {"eos_token": "</s>", "pad_token": "</s>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    assert lint_texts(tmp_path / "tokenizer.json")["pad-is-eos"] == ("</s>" if special else None)


def test_one_tokenizer_cannot_show_that_two_files_disagree(tmp_path):
    write_inputs(tmp_path)
    assert lint_texts(tmp_path / "two")["files-disagree"] is None


def test_an_engine_need_not_have_the_faults_of_its_vocabulary():
    engine = tokviz.load("exec:never-started", vocabulary="demo:small-bpe")
    findings = tokviz.lint(engine).findings
    assert any(finding.example for finding in findings)
    assert not any(finding.inspect_text for finding in findings)


def diff_texts(old, new):
    """Check each cause's text, and return the texts in the order of the causes."""
    old, new = tokviz.load(old), tokviz.load(new)
    return checked_texts(old, new, tokviz.diff(old, new).causes)


PAIRS = {**test_keys.CHANGES, **{key: row[:2] for key, row in test_keys.SYMPTOMS.items()}}
PAIRS["padding"] = bpe(), bpe() | padded(8)
PAIRS["special flag"] = with_tokens("<a>"), with_tokens("<a>", special=True)


@pytest.mark.parametrize("name", PAIRS)
def test_a_kind_of_cause(name, tmp_path):
    old, new = PAIRS[name]
    texts = diff_texts(save(old, tmp_path / "old"), save(new, tmp_path / "new"))
    assert texts
    assert all(texts)


def test_a_template_is_shown_around_some_text(tmp_path):
    files = save(bpe(), tmp_path / "old"), save(bpe() | template("x"), tmp_path / "new")
    (cause,) = tokviz.diff(*files).causes
    assert (cause.witness, cause.inspect_text) == ("", "Hello")


def test_padding_that_only_the_empty_text_gets(tmp_path):
    files = save(bpe(), tmp_path / "old"), save(bpe() | padded(1), tmp_path / "new")
    assert diff_texts(*files) == [None]


def test_a_difference_only_where_decoding_skips_special_tokens(tmp_path):
    """The pieces `x` and `y` meet only there: side by side in a text, they merge."""
    steps = [{"type": "Replace", "pattern": {"Regex": "^x$"}, "content": "1"}, {"type": "Fuse"}]
    more = [*steps, {"type": "Replace", "pattern": {"String": "1y"}, "content": "!"}]
    old, new = (
        with_tokens("<s>", special=True) | {"decoder": {"type": "Sequence", "decoders": decoders}}
        for decoders in (steps, more)
    )
    files = save(old, tmp_path / "old"), save(new, tmp_path / "new")
    (cause,) = tokviz.diff(*files, text="x<s>y").causes
    assert (cause.stage, cause.witness, cause.inspect_text) == ("decoder", "x<s>y", None)


@pytest.mark.parametrize("new", ["demo:regressed", "demo:unigram", "demo:chat"])
def test_the_causes_between_demos(new):
    texts = diff_texts("demo:bpe", new)
    assert texts
    assert all(texts)


@pytest.mark.slow
@pytest.mark.parametrize("base", scaled(mutations.BASES[1::2], mutations.BASES))
def test_mutations_in_the_zoo(base, tmp_path):
    file = zoo.build(base, tmp_path)
    texts = []
    for seed in range(scaled(2, 30)):
        tree, _ = mutations.mutate(mutations.read(file), random.Random(f"{base}{seed}"), 1)
        try:
            tokviz.load(save(tree, tmp_path / "new"))
        except ValueError:  # The library refuses it too.
            continue
        texts += diff_texts(file, tmp_path / "new")
        lint_texts(tmp_path / "new")
    assert any(texts)
