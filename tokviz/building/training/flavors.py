"""Train the three flavors: Unigram, byte-level BPE and parity-aware BPE. None of them loses text.

Each is saved as a flavor directory: the library's model file, and a meta.json that names the flavor
and the experimental condition. Ids 0 to 3 are the same special tokens in all of them.
"""

import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from sentencepiece import SentencePieceTrainer
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from tokviz.formats.flavor import META_FILE, MODEL_FILES, SPECIALS
from tokviz.formats.patterns import WORDS_WITH_MARKS

Groups = Mapping[str, Iterable[str]]
"""Documents by language."""

FORMAT_VERSION = 1

_UNLIMITED_SENTENCE_BYTES = 1 << 30  # SentencePiece skips a document that is longer.
_MAX_SENTENCES = 5_000_000  # It holds them in memory, and samples so many from a larger corpus.
_LOG_ERRORS_ONLY = 2


def train_unigram(
    groups: Groups,
    vocab_size: int,
    condition: str,
    out: Path,
    coverage: float = 0.98,
    threads: int = 1,
) -> None:
    """Train a SentencePiece Unigram model that does not normalize.

    Characters outside the `coverage` fall back to bytes. With several threads, the result depends
    on their number.
    """
    model = io.BytesIO()
    unk, bos, eos, pad = SPECIALS
    SentencePieceTrainer.train(
        sentence_iterator=all_documents(groups),
        model_writer=model,
        model_type="unigram",
        vocab_size=vocab_size,
        byte_fallback=True,
        character_coverage=coverage,
        max_sentence_length=_UNLIMITED_SENTENCE_BYTES,
        input_sentence_size=_MAX_SENTENCES,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        unk_id=0,
        bos_id=1,
        eos_id=2,
        pad_id=3,
        unk_piece=unk,
        bos_piece=bos,
        eos_piece=eos,
        pad_piece=pad,
        num_threads=threads,
        minloglevel=_LOG_ERRORS_ONLY,
    )
    save_flavor("unigram", condition, model.getvalue(), vocab_size, out)


def train_bpe(groups: Groups, vocab_size: int, condition: str, out: Path) -> None:
    """Train a byte-level BPE on all the groups together."""
    tokenizer = train_byte_level(all_documents(groups), vocab_size, SPECIALS, unknown=SPECIALS[0])
    save_flavor("bpe", condition, tokenizer.to_str().encode(), tokenizer.get_vocab_size(), out)


def train_parity_aware(
    groups: Groups, parallel: Groups, vocab_size: int, condition: str, out: Path
) -> None:
    """Train a BPE that gives each merge to the language whose `parallel` text costs the most."""
    tokenizer = byte_level_tokenizer(unknown=SPECIALS[0])
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.ParityBpeTrainer(
        num_merges=vocab_size - len(alphabet) - len(SPECIALS),
        special_tokens=list(SPECIALS),
        initial_alphabet=alphabet,
        show_progress=False,
    )
    trainer.train_from_iterator(
        tokenizer,
        train_iterators=[iter(groups[name]) for name in groups],
        dev_iterators=[iter(parallel[name]) for name in groups],
    )
    save_flavor("pa", condition, tokenizer.to_str().encode(), tokenizer.get_vocab_size(), out)


def byte_level_tokenizer(unknown: str | None) -> Tokenizer:
    """Return an untrained byte-level BPE that splits text into words."""
    tokenizer = Tokenizer(models.BPE(unk_token=unknown))
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    words = pre_tokenizers.Split(Regex(WORDS_WITH_MARKS), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, to_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def train_byte_level(
    documents: Iterable[str],
    vocab_size: int,
    specials: Sequence[str],
    unknown: str | None,
    alphabet: str = "",
) -> Tokenizer:
    """Train a BPE that starts from an `alphabet`, or else from all 256 bytes."""
    tokenizer = byte_level_tokenizer(unknown)
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        special_tokens=list(specials),
        initial_alphabet=list(alphabet) or pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(documents, trainer)
    return tokenizer


def all_documents(groups: Groups) -> Iterator[str]:
    return (document for group in groups.values() for document in group)


def save_flavor(flavor: str, condition: str, model: bytes, vocab_size: int, out: Path) -> None:
    """Write a flavor directory, given the content of its model file."""
    meta = {
        "version": FORMAT_VERSION,
        "flavor": flavor,
        "condition": condition,
        "vocab_size": vocab_size,
    }
    out.mkdir(parents=True, exist_ok=True)
    (out / MODEL_FILES[flavor]).write_bytes(model)
    (out / META_FILE).write_text(json.dumps(meta, indent=2) + "\n", encoding="utf-8")
