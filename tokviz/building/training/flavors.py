"""Train the three flavors into flavor directories. None of them loses text."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from sentencepiece import SentencePieceTrainer
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from tokviz.formats.flavor import META_FILE, MODEL_FILES, SPECIALS

Groups = Mapping[str, Iterable[str]]
"""Documents by language."""

FORMAT_VERSION = 1

# A word includes its marks. GPT-2's pattern cuts at each, so no merge could make Hindi cheap.
_WORD = r" ?[\p{L}\p{M}]+| ?\p{N}+| ?[^\s\p{L}\p{M}\p{N}]+|\s+(?!\S)|\s+"


def train_unigram(
    groups: Groups,
    vocab_size: int,
    condition: str,
    out: Path,
    coverage: float = 0.98,
    threads: int = 1,
) -> None:
    """Characters outside the `coverage` fall back to bytes. With several threads, the result
    depends on their number."""
    model = io.BytesIO()
    unk, bos, eos, pad = SPECIALS
    SentencePieceTrainer.train(
        sentence_iterator=documents(groups),
        model_writer=model,
        model_type="unigram",
        vocab_size=vocab_size,
        byte_fallback=True,
        character_coverage=coverage,
        max_sentence_length=1 << 30,
        input_sentence_size=5_000_000,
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
        minloglevel=2,
    )
    save("unigram", condition, model.getvalue(), vocab_size, out)


def train_bpe(groups: Groups, vocab_size: int, condition: str, out: Path) -> None:
    tokenizer = train_byte_level(documents(groups), vocab_size, SPECIALS, unknown=SPECIALS[0])
    save("bpe", condition, tokenizer.to_str().encode(), tokenizer.get_vocab_size(), out)


def train_parity_aware(
    groups: Groups, parallel: Groups, vocab_size: int, condition: str, out: Path
) -> None:
    """Each merge goes to the language that needs the most tokens for the `parallel` text."""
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
    save("pa", condition, tokenizer.to_str().encode(), tokenizer.get_vocab_size(), out)


def byte_level_tokenizer(unknown: str | None) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(unk_token=unknown))
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    words = pre_tokenizers.Split(Regex(_WORD), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, to_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def train_byte_level(
    documents: Iterable[str], vocab_size: int, specials: Sequence[str], unknown: str
) -> Tokenizer:
    """A BPE that starts from all 256 bytes."""
    tokenizer = byte_level_tokenizer(unknown)
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        special_tokens=list(specials),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(documents, trainer)
    return tokenizer


def documents(groups: Groups) -> Iterator[str]:
    return (document for own in groups.values() for document in own)


def save(flavor: str, condition: str, model: bytes, vocab_size: int, out: Path) -> None:
    meta = {
        "version": FORMAT_VERSION,
        "flavor": flavor,
        "condition": condition,
        "vocab_size": vocab_size,
    }
    out.mkdir(parents=True, exist_ok=True)
    (out / MODEL_FILES[flavor]).write_bytes(model)
    (out / META_FILE).write_text(json.dumps(meta, indent=2) + "\n", encoding="utf-8")
