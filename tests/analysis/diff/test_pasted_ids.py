"""The pasted ids come from the tokenizers library, and are then spoiled in known ways."""

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from tokviz.analysis.diff.pasted_ids import against_pasted
from tokviz.loading.handle import open_spec
from tokviz.loading.spec import TokenizerSpec

PIECES = ["<unk>", "<s>", "</s>", "<pad>", "a", "b", "c"]
SAME = "The ids are the same, all {} tokens."
LACKS = " The pasted ids lack what the template adds ({}), so the comparison leaves that out."
LACKS_BOTH = LACKS.format("<s> and </s>")


@pytest.fixture
def native():
    native = Tokenizer(models.WordLevel({p: id for id, p in enumerate(PIECES)}, "<unk>"))
    native.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    native.add_special_tokens(PIECES[1:4])
    native.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    return native


@pytest.fixture
def compare(native, tmp_path):
    def compare(text, ids):
        native.save(str(tmp_path / "tokenizer.json"))
        return against_pasted(open_spec(TokenizerSpec(tmp_path / "tokenizer.json")), text, ids)

    return compare


@pytest.mark.parametrize("text", ["a b c", "<s> a </s>", "<s> <s>", "a ? b"])
@pytest.mark.parametrize("truncates", [False, True])
def test_ids_that_only_lack_the_template(native, compare, text, truncates):
    if truncates:
        native.enable_truncation(3)
    ids = native.encode(text, add_special_tokens=False).ids
    sentence, (ours, theirs) = compare(text, ids)
    assert sentence == SAME.format(len(ids)) + LACKS_BOTH
    assert ours.ids == ids
    assert ours.tokens == theirs.tokens


@pytest.mark.parametrize(
    ("pasted", "compared", "sentence"),
    [
        ("<s> a b c </s>", "<s> a b c </s>", SAME.format(5)),
        ("<s> a b c", "<s> a b c", SAME.format(4) + LACKS.format("</s>")),
        ("a b c </s>", "a b c </s>", SAME.format(4) + LACKS.format("<s>")),
        ("a c c", "a b c", "They part at token 2: 5 (b) against the pasted 6 (c)." + LACKS_BOTH),
        ("b a b c", "a b c", "They part at token 1: 4 (a) against the pasted 5 (b)." + LACKS_BOTH),
        ("a b", "a b c", "They part at token 3: 6 (c) against the pasted nothing." + LACKS_BOTH),
        (
            "a b a </s>",
            "a b c </s>",
            "They part at token 3: 6 (c) against the pasted 4 (a)." + LACKS.format("<s>"),
        ),
        (
            "<pad> a b c </s>",
            "<s> a b c </s>",
            "They part at token 1: 1 (<s>) against the pasted 3 (<pad>).",
        ),
        (
            "<s> <s> a b c </s>",
            "<s> a b c </s>",
            "They part at token 2: 4 (a) against the pasted 1 (<s>).",
        ),
    ],
)
def test_the_real_difference_is_reported(native, compare, pasted, compared, sentence):
    def ids(pieces):
        return [*map(native.token_to_id, pieces.split())]

    said, results = compare("a b c", ids(pasted))
    assert said == sentence
    assert [result.ids for result in results] == [ids(compared), ids(pasted)]


def test_a_tokenizer_without_a_template_has_no_note(native, compare):
    native.post_processor = None
    assert compare("a b", [4, 6])[0] == "They part at token 2: 5 (b) against the pasted 6 (c)."
