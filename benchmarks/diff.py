"""Time `diff` against the native library's own work: `python -m benchmarks.diff`."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from benchmarks.texts import write_corpus
from tests import real
from tests.analysis.diff import pairs

CORPUS_BYTES = 30_000_000
LOAD = """
import sys, sentencepiece, tokenizers, time
began = time.perf_counter()
for file in sys.argv[1:]:
    if open(file, "rb").read(1) == b"{": tokenizers.Tokenizer.from_file(file)
    else: sentencepiece.SentencePieceProcessor(model_file=file)
print(time.perf_counter() - began)
"""


def command_seconds(*words):
    began = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "tokviz", *map(str, words)], capture_output=True)
    assert done.returncode < 2, done.stderr
    return time.perf_counter() - began


def load_seconds(*files):
    return float(subprocess.check_output([sys.executable, "-c", LOAD, *map(str, files)]))


def bare_pass_seconds(file, corpus):
    """Time the native library over the corpus: ids only, in batches."""
    began = time.perf_counter()
    tokenizer = Tokenizer.from_file(str(file))
    with corpus.open(encoding="utf-8") as lines:
        while batch := lines.readlines(200_000):
            batch = [line[:-1] for line in batch]
            [e.ids for e in tokenizer.encode_batch_fast(batch, add_special_tokens=False)]
    return time.perf_counter() - began


def large_bpe():
    """Return the JSON of a BPE with 250,000 pieces, trained on XLM-R's pieces."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    words = [piece.replace("▁", " ") for piece, _ in pairs.definition("xlmr")["model"]["vocab"]]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=250_000, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(words, trainer)
    return tokenizer.to_str()


def rescore(tree):
    random.Random(0).choice(tree["model"]["vocab"])[1] -= 0.001


def swap(tree):
    merges = tree["model"]["merges"]
    merges[100_000], merges[100_001] = merges[100_001], merges[100_000]


def changed_pairs(folder):
    bases = {"Unigram": real.path("xlmr").read_text(encoding="utf-8"), "BPE": large_bpe()}
    for model, name, change in [
        ("Unigram", "a piece lost", lambda tree: tree["model"]["vocab"].pop(150_000)),
        ("Unigram", "a score nudged", rescore),
        ("Unigram", "another normalizer", lambda tree: tree.update(normalizer={"type": "NFKC"})),
        ("BPE", "a merge lost", lambda tree: tree["model"]["merges"].pop(200_000)),
        ("BPE", "two merges swapped", swap),
        ("BPE", "a flag that no text shows", lambda tree: tree["model"].update(fuse_unk=True)),
    ]:
        old, new = json.loads(bases[model]), json.loads(bases[model])
        change(new)
        yield f"{model}, {name}", pairs.save(old, folder / "old"), pairs.save(new, folder / "new")
    yield "XLM-R's two files", real.path("xlmr-spm"), real.path("xlmr")


def time_searches(folder):
    for title, old, new in changed_pairs(folder):
        load, ours = load_seconds(old, new), command_seconds("diff", old, new, "--json")
        print(f"{title}: {ours:.1f} s, loading {load:.2f} s, ratio {ours / load:.1f}", flush=True)


def time_corpus(folder):
    corpus = write_corpus(folder / "corpus.txt", CORPUS_BYTES)
    for row in ("last merge", "regex"):
        old, new = pairs.ROWS[row].files(folder)
        bare = bare_pass_seconds(old, corpus) + bare_pass_seconds(new, corpus)
        ours = command_seconds("diff", old, new, "--corpus", corpus, "--json")
        print(f"corpus, {row}: {ours:.1f} s, two passes {bare:.1f} s, ratio {ours / bare:.2f}")


def main():
    with tempfile.TemporaryDirectory() as name:
        if "corpus" not in sys.argv:
            time_searches(Path(name))
        if "search" not in sys.argv:
            time_corpus(Path(name))


if __name__ == "__main__":
    main()
