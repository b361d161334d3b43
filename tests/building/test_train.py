import json

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

import tokviz
from tests import real
from tests.building.written import TEXTS, auto_ids, check_alike_in_transformers_4, role_ids, roles
from tests.scale import scaled
from tokviz.building.training.recipes import FLAVORS
from tokviz.runtime.resources import SAMPLE_TEXTS
from tokviz.runtime.samples import parallel_samples, topic_samples

PARALLEL = SAMPLE_TEXTS / "parallel"
ENGLISH = PARALLEL / "eng_Latn.txt"


@pytest.fixture
def train(run, tmp_path):
    def train(flavor, *options, corpus=PARALLEL):
        return run("train", flavor, "--corpus", corpus, "--out", tmp_path / "out", *options)

    return train


@pytest.mark.parametrize("flavor", ["unigram", "bpe", "pa"])
def test_a_flavor_directory_that_users_own_code_reads(flavor, train, tmp_path):
    assert train(flavor, "--vocab-size", 1500, "--condition", "starved")[0] == 0
    out = tmp_path / "out"
    meta = json.loads((out / "meta.json").read_text())
    assert (meta["flavor"], meta["condition"]) == (flavor, "starved")
    if flavor == "unigram":
        spell = SentencePieceProcessor(model_file=str(out / "sp.model")).id_to_piece
    else:
        spell = Tokenizer.from_file(str(out / "tokenizer.json")).id_to_token
    assert [*map(spell, range(4))] == ["<unk>", "<bos>", "<eos>", "<pad>"]
    tokenizer, text = tokviz.load(out), topic_samples()["whitespace"] + topic_samples()["emoji"]
    assert (tokenizer.vocab_size, tokenizer.decode(tokenizer.encode(text))) == (1500, text)
    assert [file.name for file in tmp_path.iterdir()] == ["out"]


def test_the_small_families(train, tmp_path):
    alphabet = sorted(set(parallel_samples()["eng_Latn"]) - {"\n"})
    output = train("char", "--vocab-size", 500, "--special", "<|user|>", corpus=ENGLISH)[1]
    assert f"has {len(alphabet)} distinct characters" in output
    assert json.loads((tmp_path / "out" / "vocab.json").read_text())["itos"] == [
        *alphabet,
        "<|user|>",
    ]
    train("codepoint", "--force", corpus=ENGLISH)
    assert tokviz.load(tmp_path / "out").encode(" é") == [1, 0]
    train("small-bpe", "--vocab-size", 200, "--preprocess", "match", "--force", corpus=ENGLISH)
    assert tokviz.load(tmp_path / "out").inspect("aTa").losses == [("dropped", 1, 2)]


@pytest.mark.parametrize(
    ("words", "corpus", "message"),
    [
        (
            ["bpe", "--vocab-size", 50_000],
            ENGLISH,
            "cannot fill a vocabulary of 50,000. Choose at most",
        ),
        (["unigram", "--vocab-size", 50_000], ENGLISH, "cannot fill"),
        (["pa", "--vocab-size", 50_000], PARALLEL, "cannot fill"),
        (["unigram", "--vocab-size", 300], PARALLEL, "Choose at least"),
        (["bpe", "--vocab-size", 100], ENGLISH, "takes from 261"),
        (["bpe"], ENGLISH, "needs a vocabulary size"),
        (["pa", "--vocab-size", 300], ENGLISH, "one group"),
        (["pa", "--vocab-size", 300], SAMPLE_TEXTS / "topics", "--dev"),
        (["pa", "--vocab-size", 300, "--dev", ENGLISH], PARALLEL, "lacks arb_Arab"),
    ],
)
def test_a_clear_message_and_nothing_written(words, corpus, message, train, tmp_path):
    status, output = train(*words, corpus=corpus)
    assert (status, message in output) == (2, True), output
    assert [*tmp_path.iterdir()] == []


def test_nothing_is_overwritten_unasked(train, tmp_path):
    train("char", corpus=ENGLISH)
    assert "--force" in train("codepoint", corpus=ENGLISH)[1]
    (tmp_path / "out" / "notes.txt").write_text("mine")
    assert "more than a tokenizer" in train("codepoint", "--force", corpus=ENGLISH)[1]
    assert tokviz.load(tmp_path / "out").inspect("").format == "char"


def test_parity_holds_on_text_that_it_has_not_seen(run, outside_data, tmp_path):
    flores = outside_data / "flores200"
    (corpus := tmp_path / "corpus").mkdir()
    for file in (flores / "dev").iterdir():
        lines = file.read_bytes().splitlines(keepends=True)
        (corpus / file.name).write_bytes(b"".join(lines[: scaled(150, None)]))
    for flavor in ("bpe", "pa"):
        size = scaled(1500, 4000)
        run("train", flavor, "--corpus", corpus, "--vocab-size", size, "--out", tmp_path / flavor)
    plain, aware = tokviz.stats(
        tmp_path / "bpe", tmp_path / "pa", corpus=flores / "devtest"
    ).tokenizers
    print(f"found Gini {plain['gini']:.3f} and {aware['gini']:.3f}")
    assert aware["gini"] < plain["gini"] / 2


def test_a_failure_leaves_no_folder(run, tmp_path):
    (empty := tmp_path / "empty.txt").touch()
    assert run("train", "char", "--corpus", empty, "--out", tmp_path / "a/b/c")[0] == 2
    assert [*tmp_path.iterdir()] == [empty]
    assert run("train", "char", "--corpus", ENGLISH, "--out", tmp_path / "a/b/c")[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("flavor", FLAVORS)
def test_transformers_loads_a_trained_directory_with_its_ids_and_roles(flavor, train, tmp_path):
    options = {"char": ["--special", "<eos>"], "codepoint": []}.get(flavor, ["--vocab-size", 1500])
    assert train(flavor, *options)[0] == 0
    out = tmp_path / "out"
    tokenizer, texts = tokviz.load(out), [*TEXTS, "  two  spaces\n", "𐍈 ﬁ"]
    assert auto_ids(out, texts) == [*map(tokenizer.encode, texts)]
    assert roles(out) == role_ids(tokenizer)
    check_alike_in_transformers_4(out, texts)
    assert real.auto_tokenizer(out)("a").input_ids == tokenizer.encode("a")
    assert "files-disagree" not in [finding.code for finding in tokviz.lint(out).findings]
