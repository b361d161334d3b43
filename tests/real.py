"""Published tokenizers, downloaded on first use."""

import shutil
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from huggingface_hub import hf_hub_download

import tokviz
from tokviz.loading.names import locate

HUB = {
    "gpt2": ("openai-community/gpt2", "tokenizer.json"),
    "roberta": ("FacebookAI/roberta-base", "tokenizer.json"),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"),
    "whisper": ("openai/whisper-tiny", "tokenizer.json"),
    "bert": ("google-bert/bert-base-uncased", "tokenizer.json"),
    "t5": ("google-t5/t5-small", "tokenizer.json"),
    "t5-spm": ("google-t5/t5-small", "spiece.model"),
    "xlmr": ("FacebookAI/xlm-roberta-base", "tokenizer.json"),
    "xlmr-spm": ("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model"),
}
MISTRAL = {
    "mistral": "tokenizer.model.v1",
    "mistral-v3": "mistral_instruct_tokenizer_240323.model.v3",
}
MISTRAL_DATA = Path(distribution("mistral_common").locate_file("mistral_common/data"))
NAMES = [*HUB, *MISTRAL]


@cache
def path(name):
    if name in MISTRAL:
        return MISTRAL_DATA / MISTRAL[name]
    return Path(hf_hub_download(*HUB[name]))


@cache
def directory(repository):
    return locate(f"hf:{repository}").path


def copy(repository, target, *names):
    """A directory with only these files of the repository."""
    target.mkdir(exist_ok=True)
    for name in names:
        shutil.copyfile(directory(repository) / name, target / name)
    return target


def auto_tokenizer(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


@cache
def load(name):
    return tokviz.load(path(name))
