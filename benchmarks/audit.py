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
from tests.analysis.audit import published
from tokviz.analysis.audit.row_view import open_row
from tokviz.runtime.samples import parallel_samples

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
MB, GB = 10**6, 10**9
# The least that any check of a shard does: the largest id, and where the documents end.
NUMPY_PASS = """
import sys, numpy as np
ids = np.memmap(sys.argv[1], np.uint16, "r")
for start in range(0, len(ids), 8_000_000):
    part = ids[start : start + 8_000_000]
    part.max(), np.flatnonzero(part == 50256)
"""
TEMPLATE_LOOP = """
import json, sys, time, transformers
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
template = open(sys.argv[4]).read() if sys.argv[4:] else None
began = time.perf_counter()
for line in open(sys.argv[2], encoding="utf-8"):
    row = json.loads(line)
    tokenizer.apply_chat_template(row["messages"], row.get("tools"), chat_template=template)
open(sys.argv[3], "w").write(str(time.perf_counter() - began))
"""
ROUND_TRIP_LOOP = """
import json, sys, time, tokenizers
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1] + "/tokenizer.json")
began = time.perf_counter()
for line in open(sys.argv[2], encoding="utf-8"):
    tokenizer.encode(tokenizer.decode(json.loads(line)["input_ids"], skip_special_tokens=False))
open(sys.argv[3], "w").write(str(time.perf_counter() - began))
"""
TOOL = {"name": "search", "description": "Finds the pages that answer a question."}
TOOL["parameters"] = {"type": "object", "properties": {"query": {"type": "string"}}}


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


def write_chats(path, size, tools=False):
    """Write conversations of two to six messages, and some 300 tokens.

    With `tools`, each also has a call and its result, and its last answer has reasoning.
    """
    choose = random.Random(0)
    texts = paragraphs(choose, (1, 10))
    with path.open("w", encoding="utf-8") as file:
        while file.tell() < size:
            roles = ["user", "assistant"] * choose.randint(1, 3)
            row = {"messages": [{"role": role, "content": next(texts)} for role in roles]}
            if tools:
                call = {"function": {"name": "search", "arguments": {"query": next(texts)[:20]}}}
                calling = {"role": "assistant", "content": "", "tool_calls": [call]}
                row["messages"][-1:-1] = [calling, {"role": "tool", "content": next(texts)}]
                row["messages"][-1]["reasoning_content"] = next(texts)
                row["tools"] = [{"type": "function", "function": TOOL}]
            file.write(json.dumps(row) + "\n")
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


def against(loop, folder, title, file, template=()):
    """Time the whole command against a bare loop, which is timed without its start."""
    model, options = real.directory(SMOLLM2), ["--template", *template] if template else []
    command_seconds(sys.executable, "-c", loop, model, file, folder / "seconds", *template)
    bare = float((folder / "seconds").read_text())
    ours = tokviz_seconds("audit", model, file, *options)
    print(f"{title}: {ours:.1f} s, the loop alone {bare:.1f} s, ratio {ours / bare:.2f}")


def time_chats(folder):
    against(TEMPLATE_LOOP, folder, "30 MB of chats", write_chats(folder / "a.jsonl", 30 * MB))


def time_tools(folder):
    chats = write_chats(folder / "a.jsonl", 30 * MB, tools=True)
    against(TEMPLATE_LOOP, folder, "30 MB with tools", chats, [published.folder() / "qwen3.jinja"])


def write_stored_chats(path, size):
    """Write a MB of SmolLM2's chats as ids and labels, again and again."""
    native = real.auto_tokenizer(real.directory(SMOLLM2))
    native.chat_template = (published.folder() / "smollm2_training.jinja").read_text()
    chats = write_chats(path, MB).read_text("utf-8").splitlines()
    block = "".join(json.dumps(published.labelled(native, json.loads(c))) + "\n" for c in chats)
    with path.open("w") as file:
        file.writelines(block for _ in range(size // len(block)))
    return path


def write_one_document(path, size):
    """Write a shard without any end token, so that its one document is longer than every part."""
    ids = np.memmap(write_shard(path, size), "<u2")
    ids[ids == 50256] = 198
    return path


def time_ids(folder):
    rows = write_stored_chats(folder / "ids.jsonl", 80 * MB)
    against(ROUND_TRIP_LOOP, folder, "80 MB of chats as ids", rows)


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


def measure_memory(folder, writers, name, largest):
    for file, write in writers.items():
        for size in (largest // 10, largest):
            peak = peak_bytes([*TOKVIZ, "audit", name, write(folder / file, size)])
            print(f"{file}, {size // MB} MB: peak {peak / MB:.0f} MB")


def measure_shards(folder):
    writers = {"train.bin": write_shard, "unended.bin": write_one_document}
    measure_memory(folder, writers, real.path("gpt2"), GB)


def measure_rows(folder):
    writers = {"chats.jsonl": write_chats, "ids.jsonl": write_stored_chats}
    measure_memory(folder, writers, real.directory(SMOLLM2), 100 * MB)


if __name__ == "__main__":
    run_parts(
        {
            "shard": time_shard,
            "chats": time_chats,
            "tools": time_tools,
            "ids": time_ids,
            "rows": time_rows,
            "shard-memory": measure_shards,
            "row-memory": measure_rows,
        }
    )
