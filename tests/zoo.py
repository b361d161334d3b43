"""Small tokenizers that between them use every kind of pipeline step."""

import io

from sentencepiece import SentencePieceTrainer
from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as n
from tokenizers import pre_tokenizers as p

from tokviz.runtime.samples import parallel_samples

CORPUS = [
    line for code in ("eng_Latn", "fra_Latn") for line in parallel_samples()[code].splitlines()
]
FALLBACK = [f"<0x{byte:02X}>" for byte in range(256)]
TRAINERS = {
    models.BPE: trainers.BpeTrainer,
    models.Unigram: trainers.UnigramTrainer,
    models.WordLevel: trainers.WordLevelTrainer,
    models.WordPiece: trainers.WordPieceTrainer,
}


def train(model, normalizer=None, pre_tokenizer=None, added=(), **options):
    """Train the model on `CORPUS`, and then add tokens. The options go to the trainer."""
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = TRAINERS[type(model)]
    options = {"vocab_size": 400, "special_tokens": ["<unk>", "<s>", "</s>"], **options}
    tokenizer.train_from_iterator(CORPUS, trainer(show_progress=False, **options))
    tokenizer.add_tokens(list(added))
    return tokenizer


def fallback_bpe(letters, normalizer=None, pre_tokenizer=None):
    """Return a BPE without merges, which spells all but these letters by byte fallback."""
    vocabulary = {piece: id for id, piece in enumerate(["<unk>", *FALLBACK, *letters])}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.add_special_tokens([AddedToken("<s>", normalized=True), "</s>"])
    return tokenizer


def templated(direction):
    """Return a BPE that adds BOS and EOS, and on that side cuts to 8 tokens and pads to 12."""
    tokenizer = train(models.BPE(unk_token="<unk>"), n.NFKC(), p.Metaspace())
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    tokenizer.enable_truncation(8, direction=direction)
    tokenizer.enable_padding(direction=direction, length=12)
    return tokenizer


def word_end(**options):
    """Return a BPE like CLIP's, which marks the end of each word."""
    return train(
        models.BPE(unk_token="<unk>", end_of_word_suffix="</w>"),
        n.Sequence([n.NFC(), n.Replace(Regex(r"\s+"), " "), n.Lowercase()]),
        p.Sequence([p.Split(Regex(r"\w+|\S"), "removed", invert=True), p.ByteLevel(False)]),
        end_of_word_suffix="</w>",
        **options,
    )


# Added tokens, some of which swallow the white space beside them.
STRIPPING = [
    AddedToken("<mask>", lstrip=True, special=True),
    AddedToken("<|im_end|>", rstrip=True, special=True),
    AddedToken("The", normalized=True, lstrip=True, rstrip=True),
    AddedToken("é", normalized=False),
    AddedToken("  ", normalized=False),
]

# Each function builds a tokenizer of the tokenizers library.
JSON = {
    "word-level": lambda: train(models.WordLevel(unk_token="<unk>"), n.Lowercase(), p.Whitespace()),
    "word-piece": lambda: train(
        models.WordPiece(unk_token="<unk>"), n.BertNormalizer(), p.WhitespaceSplit(), STRIPPING
    ),
    "unigram": lambda: train(
        models.Unigram(),
        n.Sequence([n.Nmt(), n.NFKC(), n.Replace(Regex(" {2,}"), " "), n.Replace("``", '"')]),
        p.Sequence([p.Metaspace(prepend_scheme="first"), p.Digits(True)]),
        STRIPPING,
        unk_token="<unk>",
    ),
    "word-end": word_end,
    "fused-unknowns": lambda: train(
        models.BPE(unk_token="<unk>", fuse_unk=True), n.Strip(), p.Metaspace(split=False)
    ),
    "dropping": lambda: train(
        models.BPE(), n.Sequence([n.NFD(), n.StripAccents()]), p.Whitespace()
    ),
    "removing": lambda: train(
        models.BPE(unk_token="<unk>"),
        None,
        p.Sequence([p.Split("ab", "removed"), p.Punctuation("removed"), p.UnicodeScripts()]),
    ),
    "word-split-bytes": lambda: train(
        models.BPE(unk_token="<unk>"),
        None,
        p.Sequence([p.Whitespace(), p.ByteLevel(use_regex=False)]),
        initial_alphabet=p.ByteLevel.alphabet(),
    ),
    "added-bytes": lambda: train(
        models.BPE(), n.NFC(), p.ByteLevel(), STRIPPING, initial_alphabet=p.ByteLevel.alphabet()
    ),
    "byte-level-normalizer": lambda: train(models.BPE(), n.Sequence([n.NFKD(), n.ByteLevel()])),
    "llama": lambda: fallback_bpe("▁abct", n.Sequence([n.Prepend("▁"), n.Replace(" ", "▁")])),
    "no-marker-piece": lambda: fallback_bpe("abct", None, p.Metaspace()),
    "unigram-fallback": lambda: Tokenizer(
        models.Unigram([(piece, -1.0) for piece in ["<unk>", "a", "ab", *FALLBACK]], 0, True)
    ),
    "cut-right": lambda: templated("right"),
    "cut-left": lambda: templated("left"),
}

# Options of the SentencePiece trainer.
SENTENCEPIECE = {
    "spm-bpe": {"model_type": "bpe", "user_defined_symbols": ["<mask>", "ﬁx", "``"]},
    "spm-char": {"model_type": "char", "add_dummy_prefix": False},
    "spm-word": {"model_type": "word"},
    "spm-suffix": {"treat_whitespace_as_suffix": True, "byte_fallback": True},
    "spm-folding": {"normalization_rule_name": "nmt_nfkc_cf", "remove_extra_whitespaces": False},
}

NAMES = [*JSON, *SENTENCEPIECE]
QUICK = ["word-piece", "unigram", "added-bytes", "llama", "cut-left", "spm-bpe"]
"""The few that property tests use in `make quick`."""


def build(name, directory):
    """Build one of `NAMES` in the directory, and return its file."""
    if name in JSON:
        file = directory / "tokenizer.json"
        JSON[name]().save(str(file))
        return file
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=model,
        vocab_size=400,
        hard_vocab_limit=False,
        minloglevel=2,
        **SENTENCEPIECE[name],
    )
    file = directory / "sp.model"
    file.write_bytes(model.getvalue())
    return file
