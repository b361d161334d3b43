"""A piece is explained in a text that gives it."""

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer, models, pre_tokenizers

from tests import real, slow
from tokviz.analysis.explain.piece import explain_piece
from tokviz.loading.handle import open_spec
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime.resources import DEMOS

DEMO = {"bpe": DEMOS / "bpe/tokenizer.json", "unigram": DEMOS / "unigram/sp.model"}


def native_encoder(file):
    if file.suffix != ".json":
        return SentencePieceProcessor(str(file)).encode
    tokenizer = Tokenizer.from_file(str(file))
    return lambda text: tokenizer.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize("name", slow.params([*DEMO, "bert", "mistral"], quick=DEMO))
def test_the_text_gives_the_piece_that_is_explained(name):
    file = DEMO.get(name) or real.path(name)
    handle, encode = open_spec(TokenizerSpec(file)), native_encoder(file)
    ordinary = handle.backend.pieces[1100:]
    pieces, found = ordinary[:: len(ordinary) // 40], 0
    for piece in pieces:
        explanation = explain_piece(handle, piece.id)
        for reason in explanation.reasons:
            assert piece.id in encode(explanation.text)
            assert reason.pieces[explanation.focus] == piece.spelling
            found += 1
    assert found > 0.9 * len(pieces)


def test_a_piece_inside_words_and_one_that_no_text_gives(tmp_path):
    spellings = ["[UNK]", "ing", "##ing", "z", "a.b"]
    tokenizer = Tokenizer(models.WordPiece({s: id for id, s in enumerate(spellings)}))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    handle = open_spec(TokenizerSpec(tmp_path / "tokenizer.json"))
    inside, unreached = explain_piece(handle, 2), explain_piece(handle, 4)
    assert tokenizer.encode(inside.text).tokens == inside.reasons[0].pieces
    assert inside.reasons[0].pieces[inside.focus] == "##ing"
    assert not unreached.reasons
    assert unreached.note.startswith("No text was found")
