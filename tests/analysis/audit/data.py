"""Training data for the `instruct` demo, and writers that follow each project's layout."""

import json
import struct

import numpy as np

import tokviz
from tokviz.runtime.samples import parallel_samples

NAME = "demo:instruct"
TOKENIZER = tokviz.load(NAME)
PAD, BOS, EOS = 0, 1, 2
SENTENCES = [line for line in parallel_samples()["eng_Latn"].splitlines() if line.isascii()]
DOCUMENTS = [TOKENIZER.encode(text, eos=True) for text in SENTENCES]


def exchange(number):
    texts = SENTENCES[number % len(SENTENCES)], SENTENCES[(number + 1) % len(SENTENCES)]
    return [{"role": r, "content": t} for r, t in zip(("user", "assistant"), texts, strict=True)]


def labelled(number):
    """Return a sound row of ids, which is made without tokviz's own mask."""
    question, answer = (message["content"] for message in exchange(number))
    prompt = TOKENIZER.encode(f"<s><|user|>\n{question}<|end|>\n<|assistant|>\n")
    trained, after = TOKENIZER.encode(f"{answer}<|end|>"), TOKENIZER.encode("\n")
    return {
        "input_ids": prompt + trained + after,
        "labels": [-100] * len(prompt) + trained + [-100],
    }


def json_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def faults(result, counts=True):
    """Return the rows of each finding, and by default check that its count agrees."""
    assert not counts or all(min(f.count, 100) == len(f.rows) for f in result.findings)
    return {finding.code: [place.row for place in finding.rows] for finding in result.findings}


def _flat(documents, dtype):
    return np.array([id for document in documents for id in document], np.int64).astype(dtype)


def nanogpt(folder, documents, dtype="<u2"):
    _flat(documents, dtype).tofile(folder / "train.bin")
    return folder / "train.bin"


def npy(folder, documents, dtype="<i4"):
    np.save(folder / "part.npy", _flat(documents, dtype))
    return folder / "part.npy"


def olmo(folder, documents):
    return nanogpt(folder, documents, "<u4").rename(folder / "part.npy")


def llm_c(folder, documents, dtype="<u2"):
    ids = _flat([document[-1:] + document[:-1] for document in documents], dtype)
    header = np.zeros(256, "<i4")
    header[:3] = (*((20240520, 1) if dtype == "<u2" else (20240801, 7)), len(ids))
    (folder / "train.bin").write_bytes(header.tobytes() + ids.tobytes())
    return folder / "train.bin"


def megatron(folder, documents, dtype="<u2"):
    """Each document is two sequences."""
    lengths = np.array([n for d in documents for n in (len(d) // 2, len(d) - len(d) // 2)], "<i4")
    pointers = (np.cumsum(lengths, dtype="<i8") - lengths) * np.dtype(dtype).itemsize
    firsts = np.arange(0, len(lengths) + 1, 2, dtype="<i8")
    code = {"<u2": 8, "<i4": 4}[dtype]
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, code, len(lengths), len(firsts))
    index = header + lengths.tobytes() + pointers.tobytes() + firsts.tobytes()
    (folder / "train.idx").write_bytes(index)
    return nanogpt(folder, documents, dtype)


def datatrove(folder, documents, dtype="<u2", masks=None):
    np.cumsum([*map(len, documents)], dtype="<u8").tofile(folder / "00.ds.index")
    if masks:
        _flat(masks, "u1").tofile(folder / "00.ds.loss")
    return nanogpt(folder, documents, dtype).rename(folder / "00.ds")
