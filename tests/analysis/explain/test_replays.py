"""Each replay is held to the native ids."""

import pytest
from hypothesis import example, given
from sentencepiece import SentencePieceProcessor

from tests import real, slow, zoo
from tests.analysis.diff.pairs import save
from tests.contract import TRAPS, texts
from tests.scale import few_examples
from tokviz.analysis.explain.explanation import explain, explain_token
from tokviz.loading.handle import open_spec
from tokviz.loading.names import locate
from tokviz.loading.spec import TokenizerSpec

REAL = ["gpt2", "smollm2", "bert", "t5", "t5-spm", "mistral", "mistral-v3"]
DEMOS = ["demo:unigram", "demo:char"]


def open_published(name):
    return real.load(name)._handle


@pytest.fixture(
    scope="module", params=slow.params([*REAL, *zoo.NAMES, "tekken", *DEMOS], [*zoo.QUICK, *DEMOS])
)
def handle(request, tmp_path_factory):
    name = request.param
    if name in zoo.NAMES:
        return open_spec(TokenizerSpec(zoo.build(name, tmp_path_factory.mktemp(name))))
    if name == "tekken":
        return open_spec(TokenizerSpec(real.MISTRAL_DATA / "tekken_240718.json"))
    return open_published(name) if name in REAL else open_spec(locate(name))


@few_examples
@given(text=texts)
@example(text=" ".join(TRAPS) + " a11111 " + zoo.CORPUS[0])
def test_the_replay_gives_the_native_pieces(handle, text):
    backend = handle.backend.unlimited
    if handle.name.startswith("unigram-fallback"):  # It fuses a typed <unk> with adjacent unknowns.
        text = text.replace("<unk>", "")
    native = [
        backend.piece_or_placeholder(id).spelling for id in backend.encode(text, False).tolist()
    ]
    explanation = explain(handle, text)
    assert [reason.word for reason in explanation.reasons if not reason.replayed] == []
    assert [piece for reason in explanation.reasons for piece in reason.pieces] == native
    assert "".join(part.before for part in explanation.normalized) == text


def test_merges_in_order_with_their_ranks(tmp_path):
    vocabulary = {piece: id for id, piece in enumerate(["a", "b", "c", "bc", "ab", "abc"])}
    model = {"type": "BPE", "vocab": vocabulary, "merges": ["b c", "a b", "a bc"]}
    (reason,) = explain(
        open_spec(TokenizerSpec(save({"model": model}, tmp_path / "t"))), "abcab"
    ).reasons
    merging = reason.merging
    assert [(node.piece, node.priority) for node in merging.steps] == [
        ("bc", 0),
        ("ab", 1),
        ("abc", 2),
    ]
    states = [" ".join(node.piece for node in merging.after(n)) for n in range(4)]
    assert states == ["a b c a b", "a bc a b", "a bc ab", "abc ab"]


@pytest.mark.slow
@pytest.mark.parametrize("word", ["unbelievable", "tokenizers", "Schadenfreude"])
def test_alternatives_are_sentencepieces_own_best(word):
    (reason,) = explain(open_published("t5-spm"), word).reasons
    native = SentencePieceProcessor(model_file=str(real.path("t5-spm")))
    options = reason.segmentations
    assert [option.parts for option in options] == native.nbest_encode(
        word, nbest_size=6, return_type=str
    )
    assert options[0].score == pytest.approx(sum(map(native.get_score, native.encode(word))))


@pytest.mark.slow
def test_why_a_word_is_unknown():
    first, second = explain(open_published("bert"), "a🦙b " + "a" * 101).reasons
    assert first.sentence == "The vocabulary lacks “##🦙”, and that makes the whole word unknown."
    assert [(step.piece, step.misses) for step in first.matches] == [("a", 2), (None, 2)]
    assert "any with over 100 is unknown" in second.sentence


@pytest.mark.slow
def test_the_pipeline_on_the_command_line(run):
    words = ["show", real.path("bert"), "--text", "Café[MASK]!", "--explain"]
    shown = run(*words, "--json")[1]["results"][0]["explanation"]
    assert (shown["added_tokens"], shown["normalized"]) == (["[MASK]"], "cafe[MASK]!")
    assert shown["rewrites"] == [{"before": "C", "after": "c"}, {"before": "é", "after": "e"}]
    assert shown["finished"] == ["[CLS]", "cafe", "[MASK]", "!", "[SEP]"]
    assert "U+00E9 → U+0065" in run(*words)[1]
    assert (
        "Ġgazed  step 5, rank 49,999"
        in run("show", real.path("gpt2"), "--text", " gazed", "--explain")[1]
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "bert", "t5", "mistral"])
def test_every_token_of_a_long_text_can_be_asked_about(name):
    handle, text = open_published(name), "\n".join(zoo.CORPUS[:4]) + "  नमस्ते 🦙\n\n" + "word " * 30
    for token in real.load(name).inspect(text, specials=False).tokens:
        explanation = explain_token(handle, text, token.id, token.start, specials=True)
        assert explanation.reasons[0].pieces[explanation.focus] == token.piece


def test_an_engine_says_that_it_has_no_explanation():
    assert "only ids" in explain(open_spec(locate("exec:true")), "a").note
