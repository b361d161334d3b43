"""Published tokenizers, downloaded on first use. A test that uses one must be marked slow."""

import shutil
import sysconfig
from functools import cache, wraps
from pathlib import Path
from tempfile import TemporaryDirectory

import tokviz
from tests import scale, slow
from tests.abridging import abridge_folder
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
MISTRAL_DATA = Path(sysconfig.get_path("purelib"), "mistral_common", "data")
NAMES = [*HUB, *MISTRAL]
JSON = [name for name, (_, file) in HUB.items() if file == "tokenizer.json"]


def _published(function):
    """Cache the function, but check the marker of every test that calls it."""
    cached = cache(function)

    @wraps(function)
    def checked(name):
        slow.require_mark(f"the published tokenizer {name}")
        return cached(name)

    return checked


@_published
def path(name):
    """Return the file of one of `NAMES`."""
    if name in MISTRAL:
        return MISTRAL_DATA / MISTRAL[name]
    # The whole folder comes first: a file that joined it later would make a running app reload.
    repository, file = HUB[name]
    return directory(repository) / file


@_published
def directory(repository):
    """Return the folder with a Hub repository's tokenizer files, as tokviz downloads them."""
    return locate(f"hf:{repository}", or_cached=True).path


@_published
def abridged(name):
    """Return the folder of one of `HUB` with few pieces, or in the thorough profile with all."""
    whole = directory(HUB[name][0])
    return whole if scale.THOROUGH else abridge_folder(whole, Path(_scratch().name, name))


_scratch = cache(TemporaryDirectory)


def copy(source, target, *names):
    """Return a directory with only these files of a repository or a folder."""
    folder = source if isinstance(source, Path) else directory(source)
    target.mkdir(exist_ok=True)
    for name in names:
        shutil.copyfile(folder / name, target / name)
    return target


def auto_tokenizer(folder):
    """Load the folder with transformers, as a reference."""
    slow.require_mark("transformers")
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


@_published
def load(name):
    """Load one of `NAMES` with tokviz."""
    return tokviz.load(path(name))
