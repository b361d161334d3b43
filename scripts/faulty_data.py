"""Write the Data page's example: four small files that have every fault that `audit` finds."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tokviz.analysis.chat.chat_tokens import chat
from tokviz.analysis.chat.conversation import Conversation
from tokviz.loading.handle import open_spec
from tokviz.loading.ids import MASKED
from tokviz.loading.spec import TokenizerSpec
from tokviz.loading.tokenizer import Tokenizer
from tokviz.runtime.samples import parallel_samples

_PADDING = 6


def write_faulty_data(demos: Path, out: Path) -> None:
    """The rows are for the `instruct` demo, and one shard is written by the `bpe` demo."""
    sentences = parallel_samples()["eng_Latn"].splitlines()
    short = sorted(sentences, key=len)
    handle = open_spec(TokenizerSpec(demos / "instruct"))
    out.mkdir(parents=True, exist_ok=True)

    def exchange(number: int, answer: str | None = None) -> list[dict[str, str]]:
        texts = short[2 * number], answer or short[2 * number + 1]
        return [
            {"role": r, "content": t} for r, t in zip(("user", "assistant"), texts, strict=True)
        ]

    conversations = [
        exchange(0),
        exchange(1, " ".join(sentences[:5])),
        exchange(2, "Type <|end|> to stop."),
        exchange(3, "\n\nIt is on the left."),
        exchange(4, "It costs 5 €."),
        exchange(5)[::-1],
        exchange(6)[:1],
        exchange(7),
    ]
    lines = [json.dumps({"messages": messages}, ensure_ascii=False) for messages in conversations]
    _write_lines(out / "chats.jsonl", [*lines, lines[0][:40]])

    def row(number: int) -> tuple[list[int], list[int]]:
        result = chat(handle, Conversation(exchange(number)))
        return result.ids, np.where(result.is_trained, result.ids, MASKED).tolist()

    rows = [row(number) for number in range(8)]
    bos, eos, pad = handle.info.bos, handle.info.eos, handle.info.pad
    absent = handle.info.vocab_size + 7
    faulty: list[tuple[list[Any], list[Any]]] = [
        rows[0],
        ([bos, *rows[1][0]], [MASKED, *rows[1][1]]),
        (rows[2][0], [MASKED if label == eos else label for label in rows[2][1]]),
        (rows[3][0][:-2], rows[3][1][:-2]),
        (rows[4][0] + [pad] * _PADDING, rows[4][1] + [pad] * _PADDING),
        (rows[5][0], [*rows[5][1][1:], MASKED]),
        ([*rows[6][0][:4], absent, *rows[6][0][5:]], rows[6][1]),
        rows[7],
    ]
    _write_lines(
        out / "ids.jsonl", [json.dumps({"input_ids": i, "labels": la}) for i, la in faulty]
    )

    def stream(tokenizer: Tokenizer) -> list[int]:
        return [id for text in short[:6] for id in tokenizer.encode(text, eos=True)]

    foreign = stream(Tokenizer(open_spec(TokenizerSpec(demos / "bpe"))))
    np.array(foreign, "<u2").tofile(out / "other-tokenizer.bin")
    np.save(out / "other-width.npy", np.array(stream(Tokenizer(handle))[:40], "<u4").view("<u2"))


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="")
