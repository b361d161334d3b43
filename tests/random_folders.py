"""Model folders with a random mix of classes, files and settings, the same on every run."""

import random

from tests import folders

CONFIG, ROLE_MAP = "tokenizer_config.json", "special_tokens_map.json"
TEXTS = [
    *["", " Hello  World 12", "it 's É ¾ नमस्ते\n\n", "a <a> b<b>c <c><d> <e> <A>", "<s> a <mask> b"],
    *["a <|im_end|> b<|endoftext|>", "[PAD] [MASK] <pad><unk>", "<extra_id_1> <|padding|> <CLS>"],
]
_BYTE_LEVEL = [
    *("GPT2", "Qwen2", "Qwen3_5", "GPTNeoX", "Cohere", "Roberta", "Longformer", "Deberta"),
    *("CodeGen", "Bloom", "Llama", "PreTrained"),
]
_FROM_SENTENCEPIECE = {"Llama": "llama", "Gemma": "gemma", "T5": "t5", "XLMRoberta": "unigram"}
_TOKENS = ["<a>", "<b>", "<c>", "<d>", "<|im_end|>"]


def _token(rng, content=None):
    flags = {flag: rng.random() < 0.3 for flag in ("lstrip", "rstrip", "normalized", "special")}
    return {"content": content or rng.choice(_TOKENS), "single_word": False, **flags}


def _settings(rng):
    def some():
        return rng.sample(_TOKENS, rng.randrange(3))

    def named():
        return {name: rng.choice(_TOKENS) for name in ("x_token", "y_token")[: rng.randrange(3)]}

    flags = ("add_bos_token", "add_eos_token", "add_prefix_space", "legacy", "do_lower_case")
    return {flag: rng.random() < 0.5 for flag in (*flags, "split_special_tokens")} | {
        "additional_special_tokens": some(),
        "extra_special_tokens": rng.choice([some(), named(), named(), named()]),
        "model_specific_special_tokens": named(),
        "pad_token": rng.choice([*_TOKENS, None]),
        "eos_token": rng.choice(_TOKENS),
        "image_token": rng.choice(_TOKENS),
        "audio_token": _token(rng) | {"__type": "AddedToken", "special": True},
    }


def bare(content):
    """Return the `vocab.json` and `merges.txt` of a `tokenizer.json`."""
    merges = ["#version: 0.2", *map(" ".join, content["model"]["merges"]), ""]
    return {"vocab.json": content["model"]["vocab"], "merges.txt": "\n".join(merges)}


def _tokenizer_files(rng):
    """Return a class's name, and files that it can read."""
    kind = rng.choice(["json", "json", "json", "word-piece", "vocab.txt", "merges", "sp", "sp"])
    if kind == "sp":
        name, model = rng.choice([*_FROM_SENTENCEPIECE.items()])
        file = {"t5": "spiece.model", "unigram": "sentencepiece.bpe.model"}.get(model)
        return name, {file or "tokenizer.model": folders.sentencepiece_model(model)}
    if kind in ("word-piece", "vocab.txt"):
        content = folders.tokenizer_json("word-piece")
        names = ["Bert", "Electra", "MPNet"]
        if kind == "vocab.txt":
            return rng.choice(names), {kind: "\n".join(content["model"]["vocab"])}
        return rng.choice([*names, "PreTrained"]), {"tokenizer.json": content}
    content = folders.tokenizer_json(rng.choice(["byte-level", "digits"]))
    if kind == "merges":
        return rng.choice(["GPT2", "Qwen2", "Roberta", "GPTNeoX", "Deberta"]), bare(content)
    if rng.random() < 0.2 and "add_prefix_space" in content["pre_tokenizer"]:
        content["pre_tokenizer"]["add_prefix_space"] = True
    if rng.random() < 0.2:
        content["padding"] = {"strategy": "BatchLongest", "direction": "Right", "pad_id": 0}
        content["padding"] |= {"pad_type_id": 0, "pad_token": "[PAD]"}
    content["added_tokens"][-1] |= _token(rng, "<|im_end|>") if rng.random() < 0.3 else {}
    return rng.choice(_BYTE_LEVEL), {"tokenizer.json": content}


def files(seed):
    """Return the files of one folder."""
    rng = random.Random(seed)
    name, chosen = _tokenizer_files(rng)
    config = {"tokenizer_class": f"{name}Tokenizer" + "Fast" * (name == "PreTrained")}
    config |= {key: value for key, value in _settings(rng).items() if rng.random() < 0.25}
    if rng.random() < 0.3:
        tokens = rng.sample(_TOKENS[:-1], 2)
        config["added_tokens_decoder"] = {
            str(5000 + n): _token(rng, t) for n, t in enumerate(tokens)
        }
    if rng.random() < 0.3:
        stated = {key: value for key, value in _settings(rng).items() if rng.random() < 0.3}
        keys = ("additional_special_tokens", "extra_special_tokens", "eos_token", "image_token")
        chosen[ROLE_MAP] = {key: stated[key] for key in keys if key in stated}
    if rng.random() < 0.2:
        chosen["added_tokens.json"] = {rng.choice(_TOKENS[:-1]): 5000}
    return chosen | {CONFIG: config}
