"""Train the small tokenizers: characters, code points, and four kinds of byte-level BPE."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from tokenizers import Tokenizer, pre_tokenizers, processors, trainers

from tokviz.building.training.flavors import FORMAT_VERSION, byte_level_tokenizer, train_byte_level
from tokviz.loading.rules import long_values
from tokviz.model.byte_alphabet import spell_bytes

_CHAT_TEMPLATE = """{{ bos_token }}{% for message in messages %}
<|im_start|>{{ message.role }}
{{ message.content }}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}
<|im_start|>assistant
{% endif %}"""

_INSTRUCT_TEMPLATE = """{{ bos_token }}{% if tools %}
<|system|>
Tools: {{ tools | tojson }}<|end|>
{% endif %}
{% if messages[0].role == 'assistant' %}
{{ raise_exception('The user must speak first.') }}
{% endif %}
{% for message in messages %}
<|{{ message.role }}|>
{{ message.content }}{% for call in message.tool_calls %}
<|call|>{{ call.function | tojson }}{% endfor %}<|end|>
{% endfor %}
{% if add_generation_prompt %}
<|assistant|>
{% if enable_thinking %}
<think>
{% endif %}
{% endif %}"""


def train_characters(documents: Iterable[str], specials: Sequence[str], out: Path) -> None:
    """Write a vocab.json with an id for each character that occurs, and then the specials."""
    itos = [*_alphabet(documents), *specials]
    _save_vocabulary(
        out,
        type="char",
        itos=itos,
        stoi={spelling: id for id, spelling in enumerate(itos)},
        special_tokens=sorted(specials, key=len, reverse=True),
    )


def train_code_points(documents: Iterable[str], out: Path) -> None:
    """Write a vocab.json that lists the characters that occur. Their ids start at 1."""
    _save_vocabulary(out, type="codepoint", id_to_char=_alphabet(documents))


def train_small_bpe(documents: Iterable[str], vocab_size: int, out: Path) -> None:
    """Train a BPE with no initial alphabet and no unknown token, so that unseen bytes vanish."""
    tokenizer = byte_level_tokenizer(unknown=None)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size, special_tokens=["[PAD]"], show_progress=False
    )
    tokenizer.train_from_iterator(documents, trainer)
    _save_bpe(out, tokenizer)


def train_long_value(documents: Iterable[str], vocab_size: int, out: Path) -> None:
    """Train a BPE with the special tokens that the rule for long YAML values needs."""
    _save_bpe(out, train_byte_level(documents, vocab_size, long_values.REQUIRED, unknown="[UNK]"))


def train_chat(documents: Iterable[str], vocab_size: int, out: Path) -> None:
    """Train a BPE whose chat template and post-processor both add BOS, as in many real models."""
    specials = ["<unk>", "<s>", "<|im_start|>", "<|im_end|>"]
    tokenizer = train_byte_level(documents, vocab_size, specials, unknown=specials[0])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    _save_bpe(out, tokenizer, bos_token="<s>", eos_token="<|im_end|>", chat_template=_CHAT_TEMPLATE)


def train_instruct(documents: Iterable[str], vocab_size: int, out: Path) -> None:
    """Train a BPE with a chat template that takes tools. It drops bytes that it has not seen."""
    roles = [f"<|{name}|>" for name in ("system", "user", "assistant", "tool", "call")]
    printable = spell_bytes(bytes(range(0x20, 0x7F)) + b"\n\t")
    # Each ends in an empty line, so that two line ends become one token.
    documents = (f"{document}\n\n" for document in documents)
    specials = ["<pad>", "<s>", "<|end|>", *roles]
    tokenizer = train_byte_level(documents, vocab_size, specials, unknown=None, alphabet=printable)
    config = {"bos_token": "<s>", "eos_token": "<|end|>", "pad_token": "<pad>"}
    _save_bpe(out, tokenizer, **config, chat_template=_INSTRUCT_TEMPLATE)


def _alphabet(documents: Iterable[str]) -> list[str]:
    return sorted({character for document in documents for character in document})


def _save_vocabulary(out: Path, **fields: object) -> None:
    text = json.dumps({"version": FORMAT_VERSION, **fields}, ensure_ascii=False)
    out.mkdir(parents=True, exist_ok=True)
    (out / "vocab.json").write_text(text, encoding="utf-8")


def _save_bpe(out: Path, tokenizer: Tokenizer, **config: str) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / "tokenizer.json").write_text(tokenizer.to_str(), encoding="utf-8")
    if config:
        (out / "tokenizer_config.json").write_text(json.dumps(config, indent=2) + "\n")
