"""Time `diff` against the native library's work: `python -m benchmarks.diff [PART...]`."""

import json
import random
import subprocess
import sys

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from benchmarks.timing import run_parts, tokviz_seconds
from tests import folders, real
from tests.analysis.diff import pairs

NATIVE_LOAD = """
import sys, sentencepiece, tokenizers, time
began = time.perf_counter()
for file in sys.argv[1:]:
    if open(file, "rb").read(1) == b"{":
        tokenizers.Tokenizer.from_file(file)
    else:
        sentencepiece.SentencePieceProcessor(model_file=file)
print(time.perf_counter() - began)
"""


def native_load_seconds(*files):
    """Time the native libraries loading the files, in a new process."""
    return float(subprocess.check_output([sys.executable, "-c", NATIVE_LOAD, *map(str, files)]))


def large_bpe():
    """Return the JSON of a BPE with 250,000 pieces, trained on XLM-R's pieces."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    words = [
        piece.replace("▁", " ") for piece, _ in pairs.definition("xlmr", True)["model"]["vocab"]
    ]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=250_000, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(words, trainer)
    return tokenizer.to_str()


def nudge_a_score(tree):
    random.Random(0).choice(tree["model"]["vocab"])[1] -= 0.001


def swap_two_merges(tree):
    merges = tree["model"]["merges"]
    merges[100_000], merges[100_001] = merges[100_001], merges[100_000]


CHANGES = [
    ("Unigram", "a piece lost", lambda tree: tree["model"]["vocab"].pop(150_000)),
    ("Unigram", "a score nudged", nudge_a_score),
    ("Unigram", "another normalizer", lambda tree: tree.update(normalizer={"type": "NFKC"})),
    ("BPE", "a merge lost", lambda tree: tree["model"]["merges"].pop(200_000)),
    ("BPE", "two merges swapped", swap_two_merges),
    ("BPE", "a flag that no text shows", lambda tree: tree["model"].update(fuse_unk=True)),
]


def changed_pairs(folder):
    """Yield a title, an old file and a new file. Each pair replaces the files of the one before."""
    originals = {"Unigram": real.path("xlmr").read_text(encoding="utf-8"), "BPE": large_bpe()}
    for model, title, change in CHANGES:
        old, new = json.loads(originals[model]), json.loads(originals[model])
        change(new)
        yield f"{model}, {title}", pairs.save(old, folder / "old"), pairs.save(new, folder / "new")
    yield "XLM-R's two files", real.path("xlmr-spm"), real.path("xlmr")


def time_searches(folder):
    """Time `diff` without a corpus, against merely loading the pair."""
    for title, old, new in changed_pairs(folder):
        load = native_load_seconds(old, new)
        ours = tokviz_seconds("diff", old, new, "--json")
        print(f"{title}: {ours:.1f} s, loading {load:.2f} s, ratio {ours / load:.1f}", flush=True)


def time_history(folder):
    """Time `history` on 100 checkpoints of SmolLM2 with two changes, against those two diffs."""
    model = real.directory("HuggingFaceTB/SmolLM2-135M-Instruct")
    files = {
        file.name: file.read_bytes() for file in model.iterdir() if file.suffix != ".safetensors"
    }
    tree = json.loads(files["tokenizer.json"])
    for step in range(100):
        if step == 30:
            tree["added_tokens"][2]["rstrip"] = True
        if step == 70:
            tree["model"]["merges"].pop()
        if step in (0, 30, 70):
            files["tokenizer.json"] = json.dumps(tree)
        folders.write(folder / str(step), files)
    for _ in range(3):
        diffs = sum(tokviz_seconds("diff", folder / str(n - 1), folder / str(n)) for n in (30, 70))
        ours = tokviz_seconds("history", folder)
        print(f"history: {ours:.1f} s, the two diffs {diffs:.1f} s, ratio {ours / diffs:.2f}")


if __name__ == "__main__":
    run_parts({"search": time_searches, "history": time_history})
