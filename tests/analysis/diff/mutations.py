"""Random changes to small tokenizers, and a slow, obvious search for texts that show them."""

import copy
import json
import random
from functools import cache

from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2
from tokenizers import Tokenizer

from tests import zoo
from tests.contract import TRAPS

BASES = ["added-bytes", "word-piece", "unigram", "word-end", "fused-unknowns", "llama", "cut-right"]
BASES += ["word-level", "spm-bpe", "spm-suffix", "spm-folding"]


def read(file):
    if file.suffix == ".json":
        return json.loads(file.read_bytes())
    return sentencepiece_model_pb2.ModelProto.FromString(file.read_bytes())


def mutate(original, rng, count):
    """The changed definition, and the stages that were touched."""
    tree = copy.deepcopy(original)
    kinds = JSON if isinstance(tree, dict) else PROTO
    stages = set()
    while count:
        if touched := rng.choice(kinds)(tree, rng):
            stages |= set(touched.split())
            count -= 1
    return tree, stages


def flip_flag(tree, rng):
    def flags(node):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            if isinstance(value, bool):
                yield node, key
            elif isinstance(value, dict | list) and key not in ("vocab", "merges"):
                yield from flags(value)

    stages = ["added_tokens", "normalizer", "pre_tokenizer", "model", "decoder"]
    stage = rng.choice(stages)
    if found := [*flags(tree[stage] or {})]:
        node, key = rng.choice(found)
        node[key] = not node[key]
        return stage
    return None


def drop_step(tree, rng):
    stage = rng.choice(["normalizer", "pre_tokenizer", "post_processor", "truncation", "padding"])
    if not tree[stage]:
        return None
    steps = tree[stage].get("normalizers") or tree[stage].get("pretokenizers")
    if steps:
        steps.pop(rng.randrange(len(steps)))
    else:
        tree[stage] = None
    return "post_processor" if stage in ("truncation", "padding") else stage


def drop_merge(tree, rng):
    if merges := tree["model"].get("merges"):
        merges.pop(rng.randrange(len(merges)))
        return "model"
    return None


def swap_merges(tree, rng):
    if merges := tree["model"].get("merges"):
        a = rng.randrange(len(merges) - 1)
        b = min(a + rng.choice([1, 5, 40, 200]), len(merges) - 1)
        merges[a], merges[b] = merges[b], merges[a]
        return "model"
    return None


def drop_piece(tree, rng):
    model = tree["model"]
    if model["type"] == "Unigram":
        model["vocab"].pop(rng.randrange(3, len(model["vocab"])))
        return "model ids"
    piece = rng.choice([*model["vocab"]][3:])
    model["vocab"] = {p: n for n, p in enumerate(p for p in model["vocab"] if p != piece)}
    model["merges"] = [m for m in model.get("merges", []) if piece not in (*m, "".join(m))]
    return "model ids"


def swap_ids(tree, rng):
    vocabulary = tree["model"]["vocab"]
    a, b = rng.sample(
        range(3, len(vocabulary)) if isinstance(vocabulary, list) else [*vocabulary][3:], 2
    )
    vocabulary[a], vocabulary[b] = vocabulary[b], vocabulary[a]
    return "ids"


def rescore(tree, rng):
    if tree["model"]["type"] != "Unigram":
        return None
    rng.choice(tree["model"]["vocab"][3:])[1] += rng.choice([-6, -2, -0.3, 0.3, 2, 6])
    return "model"


def drop_added(tree, rng):
    tree["added_tokens"].pop(rng.randrange(len(tree["added_tokens"])))
    return "added_tokens ids"


def ordinary(model):
    return [n for n, entry in enumerate(model.pieces) if entry.type == 1]


def flip_proto_flag(model, rng):
    flag = rng.choice(["add_dummy_prefix", "remove_extra_whitespaces"])
    setattr(model.normalizer_spec, flag, not getattr(model.normalizer_spec, flag))
    return "normalizer"


def rescore_proto(model, rng):
    scale = 1 if model.trainer_spec.model_type == 1 else 25
    model.pieces[rng.choice(ordinary(model))].score += scale * rng.choice([-6, -2, -0.3, 0.3, 2, 6])
    return "model"


def drop_proto_piece(model, rng):
    del model.pieces[rng.choice(ordinary(model))]
    return "model ids"


JSON = [flip_flag, flip_flag, drop_step, drop_merge, swap_merges, swap_merges, drop_piece]
JSON += [swap_ids, rescore, rescore, drop_added]
PROTO = [flip_proto_flag, rescore_proto, rescore_proto, rescore_proto, drop_proto_piece]


@cache
def brute_force_texts(pieces):
    """Unlike the product's search, this knows nothing of the change."""
    rng = random.Random(1)
    words = [p.replace("▁", " ").replace("Ġ", " ").replace("</w>", " ").lstrip("#") for p in pieces]
    mixed = [*words, *TRAPS]
    return [
        *zoo.CORPUS,
        *mixed,
        *("".join(rng.choices(words, k=8)) for _ in range(4000)),
        *("".join(rng.choices(mixed, k=5)) for _ in range(2000)),
        *(a + b for a in TRAPS[::2] for b in (" ", "a", " a")),
    ]


def outcomes(tree, texts):
    """Each text's ids and their decoding, by the native library."""
    if isinstance(tree, dict):
        tokenizer = Tokenizer.from_str(json.dumps(tree))
        ids = [tokenizer.encode(text).ids for text in texts]
        return [*zip(ids, tokenizer.decode_batch(ids), strict=True)]
    processor = SentencePieceProcessor(model_proto=tree.SerializeToString())
    return [(ids, processor.decode(ids)) for ids in processor.encode(texts)]


def spellings(tree):
    if not isinstance(tree, dict):
        return tuple(entry.piece for entry in tree.pieces)
    vocabulary = tree["model"]["vocab"]
    return tuple(vocabulary if isinstance(vocabulary, dict) else dict(vocabulary))
