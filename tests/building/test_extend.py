"""`tokviz edit --extend`, as the native libraries and transformers read its result."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

import tokviz
from tests import folders, real
from tests.building.written import auto_ids, native_ids, stored
from tests.scale import thorough
from tokviz.building.extending import words
from tokviz.building.extending.merging import Pairs, Tokens
from tokviz.formats import exporting
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.resources import SAMPLE_TEXTS

pytestmark = pytest.mark.usefixtures("fewer_probes")

HINDI, ENGLISH, GERMAN = (
    SAMPLE_TEXTS / "parallel" / f"{code}.txt" for code in ("hin_Deva", "eng_Latn", "deu_Latn")
)


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def total(rows):
    return sum(map(len, rows))


def merged(word, pair, into):
    result = []
    for id in word:
        if result and (result[-1], id) == pair:
            result[-1] = into
        else:
            result.append(id)
    return result


@given(st.lists(st.tuples(st.lists(st.integers(0, 2), min_size=1), st.integers(1, 3)), min_size=1))
def test_merging_agrees_with_counting_anew_after_each_merge(counted):
    pairs = Pairs(
        Tokens(
            np.array([id for word, _ in counted for id in word]),
            np.array([count for word, count in counted for _ in word]),
            np.array([n < len(word) - 1 for word, _ in counted for n in range(len(word))]),
        )
    )
    for into in range(3, 30):
        gains = Counter()
        for word, count in counted:
            for pair in set(pairwise(word)):
                gains[pair] += count * (len(word) - len(merged(word, pair, into)))
        best = min(gains, key=lambda pair: (-gains[pair], pair), default=None)
        if gains[best] < 2:
            assert pairs.pop() is None
            return
        assert pairs.pop() == (*best, gains[best])
        pairs.merge(*best, into)
        counted = [(merged(word, best, into), count) for word, count in counted]


@given(st.text(" ab\n"))
def test_the_words_add_up_to_the_text(text):
    assert "".join(words.split_words([text])) == text


@pytest.fixture(params=["byte-level", "word-piece", "llama", "bpe", "unigram"])
def source(request, tmp_path):
    """A `tokenizer.json` of each algorithm, with an added token that its model lacks."""
    if request.param in ("byte-level", "word-piece"):
        content = folders.tokenizer_json(request.param)
    else:
        model = folders.sentencepiece_model(request.param)
        bare = folders.write(tmp_path / "bare", {"sp.model": model})
        content = exporting.tokenizer_json(tokviz.load(bare)._backend)
    loose = exporting.added_token(len(content["model"]["vocab"]), "<loose>", special=True)
    content["added_tokens"].append(loose)
    return folders.write(tmp_path / "source", {"tokenizer.json": content})


def test_old_ids_stay_and_each_new_piece_is_reachable(source, tmp_path):
    result = tokviz.edit(source, out := tmp_path / "out", extend=150, corpus=HINDI)
    old, new = (Tokenizer.from_file(str(folder / "tokenizer.json")) for folder in (source, out))
    ids = {token.piece: token.id for token in result.new_tokens}
    assert [*ids.values()] == [*range(old.get_vocab_size(), old.get_vocab_size() + 150)]
    assert new.get_vocab() == old.get_vocab() | ids
    assert result.ids_kept
    for piece, id in ids.items():
        word = "q" + piece[2:] if piece.startswith("##") else piece
        assert new.model.tokenize(word)[-1].id == id
    assert native_ids(out, lines(ENGLISH)) == native_ids(source, lines(ENGLISH))
    assert {*ids.values()} & {*new.encode(lines(HINDI)[0]).ids}
    assert "unreachable-token" not in [f.code for f in result.findings_new if f.severity != "info"]


def test_text_to_keep_has_its_ids_in_the_same_script(source, tmp_path):
    result = tokviz.edit(source, out := tmp_path / "out", extend=100, corpus=GERMAN, keep=ENGLISH)
    assert len(result.new_tokens) > 50
    assert native_ids(out, lines(ENGLISH)) == native_ids(source, lines(ENGLISH))
    assert total(native_ids(out, lines(GERMAN))) < total(native_ids(source, lines(GERMAN)))
    tokviz.edit(source, out, extend=100, corpus=GERMAN, force=True)
    assert native_ids(out, lines(ENGLISH)) != native_ids(source, lines(ENGLISH))


@pytest.mark.parametrize("kind", ["llama", "bpe", "unigram"])
def test_a_sentencepiece_model_is_extended_in_its_own_format(kind, tmp_path):
    source = folders.write(tmp_path / "source", {"sp.model": folders.sentencepiece_model(kind)})
    result = tokviz.edit(source, out := tmp_path / "out", extend=120, corpus=GERMAN, keep=ENGLISH)
    old, new = (SentencePieceProcessor(str(folder / "sp.model")) for folder in (source, out))
    assert new.id_to_piece([*range(len(old))]) == old.id_to_piece([*range(len(old))])
    assert new.encode(lines(ENGLISH)) == old.encode(lines(ENGLISH))
    assert total(new.encode(lines(GERMAN))) < total(old.encode(lines(GERMAN)))
    assert result.new_tokens
    for id, piece, from_ids, _ in result.new_tokens:
        assert id in new.encode(piece[1:] if piece.startswith("▁") else "中" + piece)
        assert old.unk_id() in from_ids or old.decode(from_ids) == new.decode([id])


@pytest.mark.slow
def test_the_cap_is_named_and_joining_marks_lifts_it(tmp_path):
    source = folders.write(tmp_path / "source", folders.chat_model())
    capped = tokviz.edit(source, tmp_path / "capped", extend=5000, corpus=HINDI)
    assert any("--join-marks" in remark for remark in capped.remarks)
    assert any(f"Only {len(capped.new_tokens)} pieces of 5,000" in r for r in capped.remarks)
    joined = tokviz.edit(source, out := tmp_path / "out", extend=300, corpus=HINDI, join_marks=True)
    assert any("GGUF" in remark for remark in joined.remarks)
    assert total(native_ids(out, lines(HINDI))) < total(
        native_ids(tmp_path / "capped", lines(HINDI))
    )
    assert stored(out, "tokenizer_config.json")["tokenizer_class"] == "PreTrainedTokenizerFast"
    old = Tokenizer.from_file(str(source / "tokenizer.json"))
    assert joined.new_tokens
    for token in joined.new_tokens:
        assert "".join(map(old.id_to_token, token.from_ids)) == token.piece


@pytest.mark.slow
def test_joined_marks_leave_a_prefix_space_as_it_was(tmp_path):
    content = folders.tokenizer_json()
    content["pre_tokenizer"]["add_prefix_space"] = True
    source = folders.write(tmp_path / "source", {"tokenizer.json": content})
    tokviz.edit(source, tmp_path / "out", corpus=HINDI, join_marks=True)
    texts = [*lines(ENGLISH), " a", "  a", "\na", "a<|im_end|>b, c", ""]
    assert stored(tmp_path / "out")["pre_tokenizer"] != content["pre_tokenizer"]
    assert native_ids(tmp_path / "out", texts) == native_ids(source, texts)


@pytest.mark.slow
def test_a_class_that_always_puts_its_regex_back_is_refused(tmp_path):
    files = folders.chat_model(tokenizer_class="Qwen2Tokenizer") | {
        "config.json": {"model_type": "qwen2"}
    }
    source = folders.write(tmp_path / "source", files)
    with pytest.raises(TokvizError, match="always takes Qwen2Tokenizer"):
        tokviz.edit(source, tmp_path / "out", extend=5, corpus=HINDI, join_marks=True)


@pytest.mark.slow
def test_text_to_keep_keeps_the_ids_that_the_class_gives_it(tmp_path):
    files = folders.chat_model() | {"tokenizer.json": folders.tokenizer_json("digits")}
    files["tokenizer.json"]["model"] = folders.tokenizer_json()["model"]
    source = folders.write(tmp_path / "source", files)
    (keep := tmp_path / "keep.txt").write_text("\n".join(f"a   {n} {n}" for n in range(100)))
    tokviz.edit(source, out := tmp_path / "out", extend=5, corpus=HINDI, keep=keep)
    assert stored(out, "tokenizer_config.json")["tokenizer_class"] == "GPT2Tokenizer"
    with pytest.raises(ValueError, match="would change its ids in AutoTokenizer"):
        tokviz.edit(source, extend=5, corpus=HINDI, keep=keep, join_marks=True, dry_run=True)


@pytest.mark.parametrize("kind", ["byte-level", "word-piece"])
def test_the_bare_vocabulary_beside_it_stays_in_step(kind, tmp_path):
    source = folders.write(tmp_path / "source", {"tokenizer.json": folders.tokenizer_json(kind)})
    model = Tokenizer.from_file(str(source / "tokenizer.json")).model
    names = [file.rpartition("/")[2] for file in model.save(str(source))]
    result = tokviz.edit(
        source, out := tmp_path / "out", extend=40, corpus=GERMAN, add_special="<x>"
    )
    read = type(model).read_file(*(str(out / name) for name in names))
    written = stored(out)["model"]
    if kind == "byte-level":
        assert read == (written["vocab"], [*map(tuple, written["merges"])])
    else:
        assert read == written["vocab"]
    assert "files-disagree" not in [finding.code for finding in result.findings_new]


def flores(outside_data, split, code):
    return outside_data / "flores200" / split / f"{code}.{split}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "code", "least"),
    [
        ("smollm2", "hin_Deva", 0.67),
        thorough("smollm2", "shn_Mymr", 0.8),
        thorough("gpt2", "arb_Arab", 0.55),
        thorough("roberta", "jpn_Jpan", 0.45),
        thorough("bert", "hin_Deva", 0.45),
    ],
)
def test_the_saving_on_unseen_text_in_transformers(name, code, least, outside_data, tmp_path):
    source, out = real.abridged(name), tmp_path / "out"
    corpus = flores(outside_data, "dev", code)
    tokviz.edit(source, out, extend=2000, corpus=corpus, join_marks=True)
    texts, english = (lines(flores(outside_data, "devtest", c)) for c in (code, "eng_Latn"))
    assert 1 - total(auto_ids(out, texts)) / total(auto_ids(source, texts)) >= least
    assert auto_ids(out, texts) == native_ids(out, texts)
    assert auto_ids(out, english) == auto_ids(source, english)


@pytest.mark.slow
@pytest.mark.thorough
def test_mistrals_folder_is_extended_in_both_of_its_files(outside_data, tmp_path):
    files = {"tokenizer.model": real.path("mistral").read_bytes()}
    files["tokenizer_config.json"] = {"tokenizer_class": "LlamaTokenizer"}
    source, out = folders.write(tmp_path / "source", files), tmp_path / "out"
    tokviz.edit(source, out, extend=2000, corpus=flores(outside_data, "dev", "hin_Deva"))
    # The class and SentencePiece always differed on a text that starts with a space.
    texts = [text.strip() for text in lines(flores(outside_data, "devtest", "hin_Deva"))]
    native = SentencePieceProcessor(str(out / "tokenizer.model"))
    assert auto_ids(out, texts) == native_ids(out, texts) == native.encode(texts)
    assert total(native.encode(texts)) < 0.4 * total(auto_ids(source, texts))


@pytest.mark.slow
@pytest.mark.parametrize(("architecture", "spare"), [("llama", 0), ("gptj", 0), ("gpt2", 64)])
def test_resizing_sets_each_new_row_to_a_mean(architecture, spare, tmp_path):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    source = folders.write(tmp_path / "source", folders.chat_model(tokenizer_class=...))
    result = tokviz.edit(source, dry_run=True, extend=20, corpus=HINDI, role="eos=<tokviz>")
    size = result.new_tokens[0].id
    shape = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1, "rotary_dim": 4}
    config = AutoConfig.for_model(architecture, vocab_size=size + spare, **shape)
    model = AutoModelForCausalLM.from_config(config)

    def tensors():
        head = model.get_output_embeddings()
        found = (model.get_input_embeddings().weight, head.weight, head.bias)
        return [tensor.detach() for tensor in found if tensor is not None]

    for tensor in tensors():
        tensor.normal_()
    before = [tensor.clone() for tensor in tensors()]
    assert result.resize(model) is model
    assert model.config.eos_token_id == model.generation_config.eos_token_id == size
    for old, new in zip(before, tensors(), strict=True):
        assert len(new) == max(size + 21, size + spare) == model.config.vocab_size
        assert torch.equal(new[:size], old[:size])
        for token in result.new_tokens:
            torch.testing.assert_close(new[token.id], old[token.from_ids].mean(0))
    assert model(torch.tensor([[size + 20]])).logits.shape[-1] == model.config.vocab_size
