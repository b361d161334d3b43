"""Copy the tables that tokviz needs from transformers: `python -m scripts.transformers_tables`."""

import json

from transformers.models.auto import tokenization_auto
from transformers.models.m2m_100 import tokenization_m2m_100
from transformers.models.mbart import tokenization_mbart
from transformers.models.mbart50 import tokenization_mbart50
from transformers.models.nllb import tokenization_nllb
from transformers.models.whisper import tokenization_whisper

from tokviz.formats.auto.tables import TABLES_FILE


def tables():
    """Return the content of the file. Each list is one string of words, which keeps it short."""
    model_types = {}
    for model_type, name in sorted(tokenization_auto.TOKENIZER_MAPPING_NAMES.items()):
        if name:
            model_types.setdefault(name.removesuffix("Fast"), []).append(model_type)
    languages = {
        "mbart": tokenization_mbart.FAIRSEQ_LANGUAGE_CODES,
        "mbart50": tokenization_mbart50.FAIRSEQ_LANGUAGE_CODES,
        "nllb": tokenization_nllb.FAIRSEQ_LANGUAGE_CODES,
        **tokenization_m2m_100.FAIRSEQ_LANGUAGE_CODES,
    }
    whisper = tokenization_whisper.TO_LANGUAGE_CODE
    overruling = sorted(tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS)
    return {
        "model_types": {name: " ".join(types) for name, types in sorted(model_types.items())},
        "overruling_model_types": " ".join(overruling),
        "hub_names": " ".join(tokenization_auto.MODEL_IDS_TO_TOKENIZERS_BACKEND),
        "whisper_languages": ",".join(f"{name}={code}" for name, code in whisper.items()),
        "languages": {name: " ".join(codes) for name, codes in languages.items()},
    }


if __name__ == "__main__":
    TABLES_FILE.write_text(json.dumps(tables(), indent=1) + "\n", encoding="utf-8")
