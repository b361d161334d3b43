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

    def calling(number: int, arguments: object, **more: object) -> list[dict[str, Any]]:
        call = {"type": "function", "function": {"name": "get_time", "arguments": arguments}}
        answer = {"role": "assistant", "content": "", "tool_calls": [call]}
        return [exchange(number)[0] | more, answer]

    question, answer = exchange(8)
    chats: list[dict[str, Any]] = [{"messages": messages} for messages in conversations]
    chats += [
        {"messages": [question, answer | {"reasoning_content": short[30]}]},
        {"messages": calling(9, '{"city": "Lisbon"}')},
        {"messages": calling(10, {"city": "Lisbon", "days": None}, tool_calls=None)},
        {"messages": exchange(11, " ")},
        {"messages": [question | {"role": "human"}, answer]},
        {"messages": exchange(12), "context": short[31]},
        {"messages": [question | {"content": [{"type": "text", "text": short[0]}]}, answer]},
    ]
    lines = [json.dumps(row, ensure_ascii=False) for row in chats]
    _write_lines(out / "chats.jsonl", [*lines[:8], lines[0][:40], *lines[8:]])

    def row(number: int) -> tuple[list[int], list[int]]:
        result = chat(handle, Conversation(exchange(number)))
        return result.ids, np.where(result.is_trained, result.ids, MASKED).tolist()

    rows = [row(number) for number in range(12)]
    bos, eos, pad = handle.info.bos, handle.info.eos, handle.info.pad
    absent = handle.info.vocab_size + 7
    first = next(place for place, label in enumerate(rows[8][1]) if label != MASKED)
    tokenizer, line_end = Tokenizer(handle), rows[10][0].index(eos or 0) + 1
    word = next(n for n, id in enumerate(rows[11][0]) if n > 8 and len(tokenizer.decode([id])) > 3)
    letters = [
        id for letter in tokenizer.decode([rows[11][0][word]]) for id in tokenizer.encode(letter)
    ]

    def spliced(number: int, place: int, ids: list[int]) -> tuple[list[int], list[int]]:
        old, labels = rows[number]
        new_labels = ids if labels[place] != MASKED else [MASKED] * len(ids)
        return old[:place] + ids + old[place + 1 :], labels[:place] + new_labels + labels[
            place + 1 :
        ]

    faulty: list[tuple[list[Any], list[Any]]] = [
        rows[0],
        ([bos, *rows[1][0]], [MASKED, *rows[1][1]]),
        (rows[2][0], [MASKED if label == eos else label for label in rows[2][1]]),
        (rows[3][0][:-2], rows[3][1][:-2]),
        (rows[4][0] + [pad] * _PADDING, rows[4][1] + [pad] * _PADDING),
        (rows[5][0], [*rows[5][1][1:], MASKED]),
        ([*rows[6][0][:4], absent, *rows[6][0][5:]], rows[6][1]),
        rows[7],
        (rows[8][0], [MASKED] * (first + 1) + rows[8][1][first + 1 :]),
        (rows[9][0], rows[9][0]),
        spliced(10, line_end, []),
        spliced(11, word, letters),
    ]
    _write_lines(
        out / "ids.jsonl", [json.dumps({"input_ids": i, "labels": la}) for i, la in faulty]
    )

    def stream(tokenizer: Tokenizer) -> list[int]:
        return [id for text in short[:6] for id in tokenizer.encode(text, eos=True)]

    foreign = stream(Tokenizer(open_spec(TokenizerSpec(demos / "bpe"))))
    np.array(foreign, "<u2").tofile(out / "other-tokenizer.bin")
    np.save(out / "other-width.npy", np.array(stream(tokenizer)[:40], "<u4").view("<u2"))


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="")
