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
from tokviz.model.config_files import CONFIG, MODEL_CONFIG, ConfigFiles

GENERIC = "TokenizersBackend"
"""The class that keeps a file's pipeline as it is."""
KEEPS_FILE_NAME = "PreTrainedTokenizerFast"
"""The name by which every version of transformers knows that class."""

_SAME_AS = {
    **dict.fromkeys(["PreTrainedTokenizer", "PythonBackend", "BloomTokenizer"], GENERIC),
    "MistralCommonBackend": GENERIC,  # Its choice unless a tekken.json is read.
    "BartTokenizer": "RobertaTokenizer",
    "DistilBertTokenizer": "BertTokenizer",
    "MobileBertTokenizer": "BertTokenizer",
}


class ClassChoice(NamedTuple):
    """A class's name, and the file and key that decide it. Those are empty if none does."""

    name: str
    file: str = ""
    key: str = ""


def choose_class(config_files: ConfigFiles, byte_level: bool = False) -> ClassChoice:
    """Return the class. `byte_level` says whether the folder has a byte-level `tokenizer.json`."""
    model = config_files.file(MODEL_CONFIG)
    model_type = str(model.get("model_type"))
    registered = tables.registered_class(model_type)
    by_type = ClassChoice(_canonical(registered or GENERIC), MODEL_CONFIG, "model_type")

    file = CONFIG if config_files.config.get("tokenizer_class") else MODEL_CONFIG
    named = config_files.file(file).get("tokenizer_class")
    if not named:
        return by_type if registered else ClassChoice(GENERIC)
    by_name = ClassChoice(_canonical(str(named)), file, "tokenizer_class")
    overruled = any(map(tables.overrules_class, [model_type, str(model.get("model_name"))]))
    if has_own_code(config_files) and not overruled:
        return by_name
    if registered and by_name.name != by_type.name and (overruled or by_type.name == GENERIC):
        return by_type
    if by_name.name == "LlamaTokenizer" and byte_level:
        return by_name._replace(name=GENERIC)
    return by_name


def has_own_code(config_files: ConfigFiles) -> bool:
    """Tell whether the folder brings a tokenizer class of its own, which tokviz never runs."""
    auto_map = config_files.config.get("auto_map")
    return bool(auto_map.get("AutoTokenizer") if isinstance(auto_map, dict) else auto_map)


def _canonical(name: str) -> str:
    name = name.removesuffix("Fast")
    return _SAME_AS.get(name, name)
