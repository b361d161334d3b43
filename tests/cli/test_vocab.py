import re

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from tokviz.runtime.resources import DEMOS

NATIVE = Tokenizer.from_file(str(DEMOS / "bpe" / "tokenizer.json"))
IDS = range(NATIVE.get_vocab_size())
TEXTS = [NATIVE.decode([id], skip_special_tokens=False) for id in IDS]


@pytest.fixture
def found(run):
    def found(*words, tokenizer="demo:bpe"):
        status, result = run("vocab", tokenizer, *words, "--json")
        assert status == 0, result
        return [piece["id"] for piece in result["pieces"]]

    return found


def test_the_json_has_every_piece_of_the_library(run):
    pieces = run("vocab", "demo:bpe", "--json")[1]["pieces"]
    assert [(p["id"], p["piece"]) for p in pieces] == [(id, NATIVE.id_to_token(id)) for id in IDS]
    assert [p["text"] for p in pieces] == ["", *TEXTS[1:]]  # The first is the unknown piece.
    id = NATIVE.token_to_id("Ġthe")
    the = {"id": id, "piece": "Ġthe", "text": " the", "bytes": "20746865", "kind": "normal"}
    assert pieces[id] == the


def test_text_spelling_regex_and_ids(found):
    assert found(" TH") == found("Ġth") == [id for id in IDS if " th" in TEXTS[id].lower()] != []
    assert found(".") == [id for id in IDS if "." in TEXTS[id]]
    capitals = [id for id in range(300, 2001) if re.match(" [A-Z]", TEXTS[id])]
    assert found("^ [A-Z]", "--regex", "--ids", "300-2000") == capitals != []
    assert (found("--ids", "7-9"), found("--ids", "0")) == ([7, 8, 9], [0])
    assert found("a", "--ids", "99999") == found("a", "--regex", "--ids", "99999") == []


def test_kinds_are_those_of_the_library(found):
    native = SentencePieceProcessor(model_file=str(DEMOS / "unigram" / "sp.model"))
    tests = {"byte_fallback": native.is_byte, "special": native.is_control}
    for kind, has_kind in (tests | {"unknown": native.is_unknown}).items():
        expected = [*filter(has_kind, range(len(native)))]
        assert expected
        assert found("--kind", kind, tokenizer="demo:unigram") == expected


def test_the_terminal_says_what_it_leaves_out(run):
    lines = run("vocab", "bytes")[1].splitlines()
    assert (len(lines), lines[-1]) == (103, "… and 156 more; --all or --json lists all.")
    whole = run("vocab", "bytes", "--all")[1]
    assert [int(line.split()[0]) for line in whole.splitlines()[2:]] == [*range(256)]
    assert "\x1b" not in whole
    assert "more" not in run("vocab", "bytes", "--ids", "0-99")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["bytes", "(", "--regex"], "Not a valid regular expression"),
        (["bytes", "(", "--regex", "--ids", "999"], "Not a valid regular expression"),
        (["bytes", "--regex"], "needs a QUERY"),
        (["bytes", "--ids", "9-3"], "Write 3-9"),
        *((["bytes", "--ids", ids], "not a range of ids") for ids in ("5-", "a-b", "1-2-3", "")),
        (["exec:engine"], "--vocabulary"),
    ],
)
def test_bad_input_gets_one_line(words, message, run):
    status, output = run("vocab", *words)
    assert (status, message in output, output.count("\n")) == (2, True, 1), output
