"""Cut a published tokenizer down to a few thousand pieces, and keep its steps and added tokens.

Most of a test's time goes into reading a vocabulary, and most tests are about the steps.
"""

import json
import shutil

_FIRST = 3000
_NEEDED = "Ġgazed Ġhospital hospital zebra aardvark naïve naive café cafe 650841823 ĠĠĠ"
"""Tests rely on how these words are cut, so every piece within them stays."""


def abridge(tree):
    """Change a parsed BPE or WordPiece `tokenizer.json`. Return each new id by the former one."""
    model, ids = tree["model"], tree["model"]["vocab"]
    merges = [m.split(" ") if isinstance(m, str) else m for m in model.get("merges", ())]
    optional = [*map("".join, merges)] or [*ids]
    dropped = {p for p in {*optional} - {*optional[:_FIRST]} if p.removeprefix("##") not in _NEEDED}
    kept = {id for piece, id in ids.items() if piece not in dropped}
    kept |= {token["id"] for token in tree["added_tokens"]}
    new_ids = {id: place for place, id in enumerate(sorted(kept))}

    model["vocab"] = {piece: new_ids[id] for piece, id in ids.items() if id in kept}
    if merges:
        model["merges"] = [m for m in merges if dropped.isdisjoint([*m, "".join(m)])]
    for token in tree["added_tokens"]:
        token["id"] = new_ids[token["id"]]
    for token in (tree.get("post_processor") or {}).get("special_tokens", {}).values():
        token["ids"] = [new_ids[id] for id in token["ids"]]
    return new_ids


def abridge_folder(source, folder):
    """Copy a model's folder with an abridged tokenizer in each of its files."""
    tree = json.loads((source / "tokenizer.json").read_bytes())
    new_ids, model = abridge(tree), tree["model"]
    merges = (f"{left} {right}\n" for left, right in model.get("merges", ()))
    texts = {
        "tokenizer.json": json.dumps(tree),
        "vocab.json": json.dumps(model["vocab"]),
        "merges.txt": "".join(["#version: 0.2\n", *merges]),
        "vocab.txt": "".join(f"{piece}\n" for piece in model["vocab"]),
    }
    for file in source.glob("*config.json"):
        config = json.loads(file.read_bytes())
        config |= {k: new_ids[id] for k, id in config.items() if k.endswith("_token_id") and id}
        config |= {"vocab_size": len(new_ids)} if "vocab_size" in config else {}
        texts[file.name] = json.dumps(config)
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors", "*.bin"))
    for name, text in texts.items():
        if (folder / name).exists():
            (folder / name).write_text(text, encoding="utf-8")
    return folder
