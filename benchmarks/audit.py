"""Time `audit`, and measure its memory: `python -m benchmarks.audit [PART...]`."""

import json
import random
import statistics
import sys
import time

import numpy as np

import tokviz
from benchmarks.scale import peak_bytes
from benchmarks.timing import TOKVIZ, command_seconds, run_parts, tokviz_seconds
from tests import real
from tokviz.analysis.audit.row_view import open_row
from tokviz.runtime.samples import parallel_samples

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
GB = 10**9
# The least that any check of a shard does: the largest id, and where the documents end.
NUMPY_PASS = """
import sys, numpy as np
ids = np.memmap(sys.argv[1], np.uint16, "r")
for start in range(0, len(ids), 8_000_000):
    part = ids[start : start + 8_000_000]
    part.max(), np.flatnonzero(part == 50256)
"""
JSON_LOOP = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
TEMPLATE_LOOP = """
import json, sys, time, transformers
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
began = time.perf_counter()
for line in open(sys.argv[2], encoding="utf-8"):
    tokenizer.apply_chat_template(json.loads(line)["messages"])
open(sys.argv[3], "w").write(str(time.perf_counter() - began))
"""


def paragraphs(choose, sentences):
    """Yield texts of the English samples without end."""
    lines = parallel_samples()["eng_Latn"].splitlines()
    while True:
        yield " ".join(choose.choices(lines, k=choose.randint(*sentences)))


def write_shard(path, size):
    """Write GPT-2's ids, in documents of about a thousand."""
    texts = paragraphs(random.Random(0), (10, 150))
    rows = real.load("gpt2").encode_batch([next(texts) for _ in range(1000)], eos=True)
    block = np.concatenate(rows).astype("<u2").tobytes()
    with path.open("wb") as file:
        file.writelines(block for _ in range(size // len(block)))
    return path


def write_chats(path, size):
    """Write conversations of two to six messages, and some 300 tokens."""
    choose = random.Random(0)
    texts = paragraphs(choose, (1, 10))
    with path.open("w", encoding="utf-8") as file:
        while file.tell() < size:
            roles = ["user", "assistant"] * choose.randint(1, 3)
            messages = [{"role": role, "content": next(texts)} for role in roles]
            file.write(json.dumps({"messages": messages}) + "\n")
    return path


def time_shard(folder):
    shard = write_shard(folder / "train.bin", 2 * GB)
    small = write_shard(folder / "small.bin", 3_000_000)
    for _ in range(3):
        bare = command_seconds(sys.executable, "-c", NUMPY_PASS, shard)
        ours, start = (tokviz_seconds("audit", real.path("gpt2"), file) for file in (shard, small))
        print(
            f"2 GB: {ours:.1f} s, NumPy {bare:.1f} s, ratio {ours / bare:.1f}; 2 MB: {start:.1f} s"
        )


def time_chats(folder):
    chats, model = write_chats(folder / "chats.jsonl", 50_000_000), real.directory(SMOLLM2)
    command_seconds(sys.executable, "-c", TEMPLATE_LOOP, model, chats, folder / "seconds")
    bare, ours = float((folder / "seconds").read_text()), tokviz_seconds("audit", model, chats)
    print(f"50 MB of chats: {ours:.1f} s, the loop alone {bare:.1f} s, ratio {ours / bare:.2f}")


def write_ids(path, size):
    """Write the documents of a shard as rows of JSON Lines."""
    ids = np.fromfile(write_shard(path.with_name("block.bin"), 3_000_000), "<u2")
    rows = np.split(ids, np.flatnonzero(ids == 50256)[:-1] + 1)
    block = "".join(json.dumps({"input_ids": row.tolist()}) + "\n" for row in rows)
    with path.open("w") as file:
        file.writelines(block for _ in range(size // len(block)))
    return path


def write_one_document(path, size):
    """Write a shard without any end token, so that its one document is longer than every part."""
    ids = np.memmap(write_shard(path, size), "<u2")
    ids[ids == 50256] = 198
    return path


def time_ids(folder):
    rows = write_ids(folder / "ids.jsonl", 200_000_000)
    bare = command_seconds(sys.executable, "-c", JSON_LOOP, rows)
    ours = tokviz_seconds("audit", real.path("gpt2"), rows)
    print(f"200 MB of ids: {ours:.1f} s, parsing alone {bare:.1f} s, ratio {ours / bare:.2f}")


def time_rows(folder):
    files = [write_shard(folder / "train.bin", GB), write_chats(folder / "a.jsonl", 20_000_000)]
    for name, file in zip([real.path("gpt2"), real.directory(SMOLLM2)], files, strict=True):
        tokenizer = tokviz.load(name)
        (scanned,) = tokviz.audit(tokenizer, file).files
        for number in (1, scanned.rows // 2, scanned.rows):
            seconds = []
            for _ in range(9):
                began = time.perf_counter()
                open_row(tokenizer._handle, scanned, number)
                seconds.append(time.perf_counter() - began)
            print(f"{file.name}, row {number:,}: {statistics.median(seconds) * 1000:.0f} ms")


def measure_memory(folder):
    writers = {"train.bin": write_shard, "unended.bin": write_one_document, "ids.jsonl": write_ids}
    for name, write in writers.items():
        for size in (GB // 10, GB):
            peak = peak_bytes([*TOKVIZ, "audit", real.path("gpt2"), write(folder / name, size)])
            print(f"{name}, {size / GB} GB: peak {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    run_parts(
        {
            "shard": time_shard,
            "chats": time_chats,
            "ids": time_ids,
            "rows": time_rows,
            "memory": measure_memory,
        }
    )
