"""Choose a folder's tokenizer class, as `AutoTokenizer` does.

The class that the folder names counts, unless the model's type overrules it:

>>> named = {CONFIG: {"tokenizer_class": "LlamaTokenizerFast"}}
>>> choose_class(ConfigFiles(named)).name
'LlamaTokenizer'
>>> choose_class(ConfigFiles(named | {MODEL_CONFIG: {"model_type": "mistral"}})).name
'TokenizersBackend'
"""

from typing import NamedTuple

from tokviz.formats.auto import tables
from tokviz.model.config_files import CONFIG, ENCODER_TYPE, HUB_NAME, MODEL_CONFIG, ConfigFiles

GENERIC = "TokenizersBackend"
"""The class that keeps a file's pipeline as it is."""
KEEPS_FILE_NAME = "PreTrainedTokenizerFast"
"""The name by which every version of transformers knows that class."""
MISTRAL_COMMON = "MistralCommonBackend"

_AS_BERT = ("DistilBert", "MobileBert", "Electra", "SqueezeBert", "LayoutLM", "Lxmert")
_AS_ROBERTA = ("Bart", "Longformer", "LED", "Mvp")
_SAME_AS = {
    **dict.fromkeys(["PreTrainedTokenizer", "PythonBackend", "BloomTokenizer"], GENERIC),
    MISTRAL_COMMON: GENERIC,  # Its choice unless a tekken.json is read.
    **{f"{model}Tokenizer": "BertTokenizer" for model in _AS_BERT},
    **{f"{model}Tokenizer": "RobertaTokenizer" for model in _AS_ROBERTA},
    "CodeGenTokenizer": "GPT2Tokenizer",
}


class ClassChoice(NamedTuple):
    """A class's name, and the file and key that decide it. Those are empty if none does."""

    name: str
    file: str = ""
    key: str = ""


def choose_class(config_files: ConfigFiles, byte_level: bool = False) -> ClassChoice:
    """Return the class. `byte_level` says whether the folder has a byte-level `tokenizer.json`."""
    model, own_code = config_files.file(MODEL_CONFIG), has_own_code(config_files)
    if HUB_NAME in model and not own_code:
        return ClassChoice(GENERIC, MODEL_CONFIG, HUB_NAME)
    named = stated_class(config_files)
    key = ENCODER_TYPE if ENCODER_TYPE in model and not named.name else "model_type"
    registered = tables.registered_class(str(model.get(key)))
    by_type = ClassChoice(canonical(registered or GENERIC), MODEL_CONFIG, key)
    if not named.name:
        return by_type if registered else ClassChoice(GENERIC)

    by_name = named._replace(name=canonical(named.name))
    if own_code:
        return by_name
    overruled = any(tables.overrules_class(str(model.get(k))) for k in ("model_type", "model_name"))
    if registered and by_name.name != by_type.name and (overruled or by_type.name == GENERIC):
        return by_type
    if by_name.name == "LlamaTokenizer" and byte_level and not overruled:
        return by_name._replace(name=GENERIC)
    return by_name


def stated_class(config_files: ConfigFiles) -> ClassChoice:
    """Return the class as the files spell it. Its name is empty if they state none."""
    for file in (CONFIG, MODEL_CONFIG):
        if name := config_files.file(file).get("tokenizer_class"):
            return ClassChoice(str(name), file, "tokenizer_class")
    return ClassChoice("")


def has_own_code(config_files: ConfigFiles) -> bool:
    """Tell whether the folder brings a tokenizer class of its own, which tokviz never runs."""
    return bool(own_class(config_files))


def own_class(config_files: ConfigFiles) -> str:
    """Return the name of the class that the config's `auto_map` gives `AutoTokenizer`, if any."""
    auto_map = config_files.file(CONFIG).get("auto_map")
    classes = auto_map.get("AutoTokenizer") if isinstance(auto_map, dict) else auto_map
    slow_then_fast = classes if isinstance(classes, list) else [classes]
    return str(next(filter(None, reversed(slow_then_fast)), "")).rpartition(".")[2]


def canonical(name: str) -> str:
    """Return the one name under which tokviz knows a class and its aliases."""
    name = name.removesuffix("Fast")
    return _SAME_AS.get(name, name)
