"""Print the tables that tokviz needs from transformers 4.57, with the Python that has it:

.venv/transformers-4/bin/python scripts/transformers_4_tables.py >tokviz/formats/auto/tables_4.json
"""

import json

import transformers
from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES
from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES


def tables():
    """Return the content of the file. Each list is one string of words, which keeps it short."""
    names = {name.removesuffix("Fast") for name in dir(transformers)}
    model_types = {name: [] for name in sorted(names) if name.endswith("Tokenizer")}
    for model_type, (slow, fast) in sorted(TOKENIZER_MAPPING_NAMES.items()):
        if model_type in CONFIG_MAPPING_NAMES and (fast or slow):
            model_types[(fast or slow).removesuffix("Fast")].append(model_type)
    return {name: " ".join(types) for name, types in model_types.items()}


if __name__ == "__main__":
    print(json.dumps(tables(), indent=1))
