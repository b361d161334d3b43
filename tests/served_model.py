"""A small chat model for `verify` and the servers: its folder, and GGUF files that can be served.

llama.cpp knows none of its markers by their spelling, so each key of the GGUF file counts.
"""

import json

from tokenizers import Tokenizer, processors

from tests import folders, gguf_files

TEMPLATE = (
    "{{ bos_token }}{% if tools %}<|turn|>tools\n{{ tools | tojson }}<|done|>\n{% endif %}"
    "{% for message in messages %}<|turn|>{{ message.role }}\n{{ message.content or '' }}"
    "{% for call in message.tool_calls or [] %}{{ call.function.name }}"
    "{{ call.function.arguments | tojson }}{% endfor %}<|done|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
PAD, BOS, TURN, DONE = 0, 600, 601, 602
MESSAGES = [{"role": "user", "content": "Hello 12"}]


def files(template=TEMPLATE, kind="byte-level", normalizer=None, **config):
    """Return the folder's files. Its tokenizer adds BOS, and its template writes one."""
    tokenizer = Tokenizer.from_str(json.dumps(folders.tokenizer_json(kind)))
    tokenizer.add_special_tokens(["<s>", "<|turn|>", "<|done|>"])
    bos = ("<s>", tokenizer.token_to_id("<s>"))
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[bos])
    if normalizer:
        tokenizer.normalizer = normalizer
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template}
    settings |= {"bos_token": "<s>", "eos_token": "<|done|>", "pad_token": "<|endoftext|>"}
    return {"tokenizer.json": tokenizer.to_str(), "tokenizer_config.json": settings | config}


def write(folder, **options):
    return folders.write(folder, files(**options))


def convert(folder, name="model", **changes):
    """Write a GGUF file beside the folder. `changes` are as for `gguf_files.convert`."""
    return gguf_files.convert(folder, folder.with_name(f"{name}.gguf"), runs=True, **changes)


def with_template(template):
    return {"other": {"tokenizer.chat_template": template}}
