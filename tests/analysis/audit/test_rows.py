"""Audits of conversations, texts and rows of ids."""

import csv
import gzip
import io
import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import tokviz
from scripts.faulty_data import write_faulty_data
from tests import real
from tests.analysis.audit.data import (
    BOS,
    DOCUMENTS,
    EOS,
    NAME,
    PAD,
    SENTENCES,
    TOKENIZER,
    exchange,
    faults,
    json_lines,
    labelled,
)
from tests.folders import CHATML, chat_model, write
from tokviz.analysis.audit.row_view import open_row
from tokviz.analysis.audit.rules import RULES
from tokviz.corpus import rows as row_files
from tokviz.runtime.resources import DEMOS, FAULTY_DATA

COUNT = 12
IDS = [labelled(number) for number in range(COUNT)]
TOKENS = sum(len(row["input_ids"]) for row in IDS)
TRAINED = sum(label != -100 for row in IDS for label in row["labels"])


def audit(tmp_path, rows, **options):
    return tokviz.audit(TOKENIZER, json_lines(tmp_path / "data.jsonl", rows), **options)


def sharegpt(messages):
    return [
        {"from": {"user": "human"}.get(m["role"], "gpt"), "value": m["content"]} for m in messages
    ]


FORMS = {
    "messages": lambda q, a: {"messages": [q, a]},
    "messages, bare": lambda q, a: [q, a],
    "messages, in other cases": lambda q, a: {
        "Messages": [{"Role": m["role"].title(), "Content": m["content"]} for m in (q, a)]
    },
    "sharegpt": lambda q, a: {"id": 1, "conversations": sharegpt([q, a])},
    "prompt-completion": lambda q, a: {"prompt": [q], "completion": [a]},
    "alpaca": lambda q, a: {"instruction": q["content"], "input": "", "output": a["content"]},
    "preference": lambda q, a: {"prompt": [q], "chosen": [a], "rejected": [a]},
    "preference, whole": lambda q, a: {"prompt": "?", "chosen": [q, a], "rejected": [q, a]},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_conversation_gives_the_same_tokens(form, tmp_path):
    result = audit(tmp_path, [FORMS[form](*exchange(number)) for number in range(COUNT)])
    times = 2 if form.startswith("preference") else 1
    assert (result.layout, result.rows, result.findings) == (form.partition(",")[0], COUNT, [])
    assert (result.tokens, result.trained_tokens) == (times * TOKENS, times * TRAINED)


def as_csv(rows, delimiter):
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter)
    writer.writerows([["My export"], [*map(str.upper, rows[0])]])
    writer.writerows([map(json.dumps, row.values()) for row in rows])
    return text.getvalue().encode()


def as_table(rows, write_table):
    write_table(pa.Table.from_pylist(rows), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def write_arrow(table, sink, new=pa.ipc.new_stream):
    with new(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=5)


def lines(rows, end="\n"):
    return "".join(json.dumps(row) + end for row in rows)


CONTAINERS = {
    "a.jsonl": lambda rows: ("\ufeff\r\n" + lines(rows, "\r\n\r\n")).encode(),
    "mac.jsonl": lambda rows: lines(rows, "\r").encode(),
    "no-suffix": lambda rows: lines(rows).encode(),
    "a.JSON": lambda rows: ("\ufeff" + json.dumps(rows, indent=2)).encode(),
    "one-line.json": lambda rows: json.dumps(rows).encode(),
    "indented.jsonl": lambda rows: "\n".join(json.dumps(r, indent=1) for r in rows).encode(),
    "a.jsonl.gz": lambda rows: gzip.compress(lines(rows).encode()),
    "a.jsonl.zst": lambda rows: pa.compress(lines(rows).encode(), "zstd", asbytes=True),
    "a.csv": lambda rows: as_csv(rows, ";"),
    "a.parquet": lambda rows: as_table(rows, lambda t, s: parquet.write_table(t, s, 5)),
    "a.arrow": lambda rows: as_table(rows, write_arrow),
    "a.feather": lambda rows: as_table(rows, lambda t, s: write_arrow(t, s, pa.ipc.new_file)),
}


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("rows", [IDS, [{"messages": exchange(n)} for n in range(COUNT)]], ids="im")
def test_each_container_gives_the_same_rows(name, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(row_files, "CHARACTERS", 1000)  # For several batches.
    (tmp_path / name).write_bytes(CONTAINERS[name](rows))
    result = tokviz.audit(TOKENIZER, tmp_path / name)
    assert (result.rows, result.tokens, result.trained_tokens) == (COUNT, TOKENS, TRAINED)
    assert result.findings == []
    for number in (1, 6, COUNT):
        (shown,) = open_row(TOKENIZER._handle, result.files[0], number).sequences
        assert shown.result.ids == IDS[number - 1]["input_ids"]
        assert shown.trained == [int(label != -100) for label in IDS[number - 1]["labels"]]


def changed(ids=lambda ids: ids, labels=lambda labels: labels, **more):
    return {"input_ids": ids(IDS[2]["input_ids"]), "labels": labels(IDS[2]["labels"]), **more}


LENGTH = len(IDS[2]["input_ids"])
ID_ROWS = [
    (None, changed(lambda i: i + [PAD] * 3, lambda la: la + [-100] * 3)),
    (None, changed(lambda i: [PAD] * 3 + i, lambda la: [-100] * 3 + la)),
    (None, changed(lambda i: i + [EOS] * 3, lambda la: la + [-100] * 3)),
    (None, changed(lambda i: i[:-1] + [EOS] * 3, lambda la: la[:-1] + [-100] * 3)),
    (None, {"input_ids": DOCUMENTS[0] + [PAD] * 3}),
    (None, {"input_ids": [DOCUMENTS[0]], "labels": 1}),
    (None, changed(lambda i: i * 2, lambda la: la * 2, seq_lengths=[LENGTH] * 2)),
    ("id-out-of-range", changed(lambda i: [*i[:3], 700, *i[4:]])),
    ("id-out-of-range", changed(lambda i: [*i[:3], -100, *i[4:]])),
    ("double-bos", changed(lambda i: [BOS, *i], lambda la: [-100, *la])),
    ("double-bos", changed(lambda i: [PAD, BOS, *i], lambda la: [-100, -100, *la])),
    ("missing-eos", changed(lambda i: i[:-2], lambda la: la[:-2])),
    (
        "missing-eos",
        {
            "input_ids": [*DOCUMENTS[0][:-1], EOS],
            "attention_mask": [1] * (len(DOCUMENTS[0]) - 1) + [0],
        },
    ),
    ("eos-not-trained", changed(labels=lambda la: [-100 if x == EOS else x for x in la])),
    ("eos-not-trained", changed(lambda i: i[:-1] + [EOS] * 3, lambda la: la[:-2] + [-100] * 4)),
    ("padding-trained", changed(lambda i: i + [PAD] * 3, lambda la: la + [PAD] * 3)),
    ("padding-trained", changed(lambda i: i + [EOS] * 3, lambda la: la + [EOS] * 3)),
    (
        "padding-trained",
        changed(attention_mask=[1] * (LENGTH - 1) + [0], labels=lambda _: IDS[2]["input_ids"]),
    ),
    ("nothing-trained", changed(labels=lambda la: [-100] * len(la))),
    ("nothing-trained", {"input_ids": DOCUMENTS[0], "assistant_masks": [0] * len(DOCUMENTS[0])}),
    (
        "nothing-trained",
        changed(
            lambda i: i * 2, lambda la: la + [-100] * LENGTH, position_ids=[*range(LENGTH)] * 2
        ),
    ),
    ("labels-differ", changed(labels=lambda la: [*la[1:], -100])),
    ("labels-differ", changed(labels=lambda la: la[1:])),
    ("bad-row", {"input_ids": []}),
    ("bad-row", {"input_ids": [1, "a"]}),
    ("bad-row", {"input_ids": [1, 2**70]}),
    ("bad-row", changed(attention_mask=[1])),
    ("bad-row", changed(seq_lengths=[LENGTH + 1])),
    ("bad-row", {"text": "a"}),
    ("bad-row", 7),
]


@pytest.mark.parametrize(("code", "row"), ID_ROWS, ids=lambda v: v if isinstance(v, str) else "")
def test_one_fault_in_a_row_of_ids(code, row, tmp_path):
    result = audit(tmp_path, [*IDS[:4], row, *IDS[4:]])
    assert faults(result) == ({code: [5]} if code else {})
    assert [c for c, _ in result.first_rows[code].sentences] == [code] if code else result.passed


def calling(arguments):
    calls = [{"function": {"name": "f", "arguments": arguments}}]
    return {"messages": [exchange(0)[0], {"role": "assistant", "content": "", "tool_calls": calls}]}


def answering(text, question="Well?"):
    return {
        "messages": [{"role": "user", "content": question}, {"role": "assistant", "content": text}]
    }


@pytest.mark.parametrize(
    ("code", "row"),
    [
        ("special-in-content", answering("Yes", "Stop at <|end|>?")),
        ("boundary-merge", answering("\n\nYes")),
        ("special-in-content", calling({"a": "<|end|>"})),
        ("special-in-content", calling({"a": "Stop at <|end|>."})),
        ("text-lost", answering("5 €")),
        ("template-fails", {"messages": exchange(0)[::-1]}),
        ("nothing-trained", {"messages": exchange(0)[:1]}),
        ("bad-row", {"messages": [{"content": "Hi"}]}),
        ("bad-row", {"messages": None}),
        ("bad-row", answering(None)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_fault_in_a_conversation(code, row, tmp_path):
    assert faults(audit(tmp_path, [answering("Yes"), row, answering("No")])) == {code: [2]}


@pytest.mark.parametrize(
    ("code", "template"),
    [
        ("double-bos", "<|im_start|>" + CHATML),
        ("missing-eos", CHATML.replace("<|im_end|>", "")),
        (
            "eos-not-trained",
            CHATML.replace("{{ message.c", "{% generation %}{{ message.c").replace(
                "<|im_end|>", "{% endgeneration %}<|im_end|>"
            ),
        ),
    ],
    ids=lambda value: value[:15],
)
def test_a_fault_of_the_template(code, template, tmp_path):
    model = write(tmp_path / "model", chat_model(chat_template=template))
    file = json_lines(tmp_path / "a.jsonl", [answering("Yes")] * 2)
    assert faults(tokviz.audit(model, file)) == {code: [1, 2]}


def test_what_a_template_leaves_out_is_lost(tmp_path):
    template = CHATML.replace("in messages", "in messages if message.role != 'human'")
    model = write(tmp_path / "model", chat_model(chat_template=template))
    renamed = [{"role": "human", "content": "Hi"}, exchange(0)[1]]
    file = json_lines(tmp_path / "a.jsonl", [answering("Yes"), {"messages": renamed}, calling({})])
    assert faults(tokviz.audit(model, file)) == {"content-dropped": [2, 3]}
    (result,) = tokviz.chat(model, messages=renamed).results
    assert "Hi" not in result.text
    assert "message 1 (human)" in result.notices[0]


def test_a_system_prompt_beside_a_question_counts(tmp_path):
    row = {"system_prompt": "Be kind.", "question": "Well?", "response": "Yes"}
    assert "<|system|>\nBe kind." in audit(tmp_path, [row], row=1).row.sequences[0].result.text
    result = tokviz.audit("demo:bpe", tmp_path / "data.jsonl", row=1)
    assert result.row.sequences[0].result.text == "Be kind.\nWell?Yes"


@pytest.mark.slow
def test_sound_data_of_published_tokenizers(tmp_path):
    t5, mistral = real.load("t5"), real.load("mistral")

    def padded(ids, pad):
        return ids + [pad] * (40 - len(ids))

    rows = {
        "gpt2": [{"instruction": "Say hi.", "input": "", "output": "Hi"}],
        "t5": [
            {"input_ids": padded(t5.encode("Say hi"), 0), "labels": padded(t5.encode("Hi"), -100)}
        ],
        "mistral": [
            {"input_ids": padded(ids, 0), "labels": padded(ids, -100)}
            for ids in mistral.encode_batch(SENTENCES[:3], bos=True, eos=True)
        ],
    }
    for name, listed in rows.items():
        assert (
            tokviz.audit(real.load(name), json_lines(tmp_path / "a.jsonl", listed)).findings == []
        )


def test_the_scan_goes_on_past_lines_that_are_no_json(tmp_path):
    good = lines([answering("Yes")]).encode()
    (tmp_path / "a.jsonl").write_bytes(
        b'{"mess\n' + good + b"\xff\xfe\n" + good * 150 + b"[" * 9999
    )
    result = tokviz.audit(TOKENIZER, tmp_path / "a.jsonl", max_len=3)
    assert (result.rows, faults(result)["bad-row"]) == (154, [1, 3, 154])
    assert [(f.count, len(f.rows)) for f in result.findings if f.code == "answer-cut"] == [
        (151, 100)
    ]


def test_lengths_and_the_cut(tmp_path):
    lengths = [len(row["input_ids"]) for row in IDS]
    limit = sorted(lengths)[7]
    result = audit(tmp_path, IDS, max_len=limit)
    ranks = np.percentile(lengths, [0, 50, 95, 99, 100], method="inverted_cdf")
    assert [*result.lengths.values()] == ranks.tolist()
    assert [b.documents for b in result.histogram] == [
        sum(b.start <= length < b.stop for length in lengths) for b in result.histogram
    ]
    assert sum(b.documents for b in result.histogram) == COUNT
    lost = [sum(label != -100 for label in row["labels"][limit:]) for row in IDS]
    over = [n for n, length in enumerate(lengths, 1) if length > limit]
    assert faults(result) == {
        "answer-cut": [n for n, x in enumerate(lost, 1) if x],
        "over-length": over,
    }
    assert result.cut == (limit, len(over), sum(lengths[n - 1] - limit for n in over), sum(lost))


@pytest.mark.parametrize(("count", "fewest", "most"), [(1, 1, 1), (8, 2, 4), (500, 8, 22)])
def test_the_histogram_has_fewer_bins_for_fewer_documents(count, fewest, most, tmp_path):
    rows = [{"text": "a " * (1 + 37 * number % 200)} for number in range(count)]
    assert fewest <= len(audit(tmp_path, rows).histogram) <= most


def test_a_row_without_boundaries_is_split_after_each_separator(tmp_path):
    tokenizer = tokviz.load("demo:bpe")
    first, second, third = (tokenizer.encode(text, eos=True) for text in SENTENCES[:3])
    end, blank = first[-1:], tokenizer.encode("\n", specials=False)
    rows = [first + second, end + third, first + end + second[:-1], third + blank]
    result = tokviz.audit(tokenizer, json_lines(tmp_path / "a.jsonl", rows))
    documents = [first, second, end + third, first + end, second[:-1], third + blank]
    assert result.documents_by_length == Counter(map(len, documents))
    assert faults(result) == {"missing-eos": [3]}


def test_cuts_from_a_stream_need_not_end(tmp_path):
    stream = np.concatenate(DOCUMENTS)
    chunks = stream[: len(stream) // 64 * 64].reshape(-1, 64)
    np.save(tmp_path / "a.npy", chunks)
    for result in (audit(tmp_path, chunks.tolist()), tokviz.audit(TOKENIZER, tmp_path / "a.npy")):
        assert (result.rows, result.tokens, result.findings) == (len(chunks), chunks.size, [])


def test_an_encoder_decoders_labels_are_not_its_ids(tmp_path):
    result = audit(tmp_path, [{"input_ids": ids, "labels": [9, EOS, -100]} for ids in DOCUMENTS])
    assert (result.findings, result.trained_tokens) == ([], 2 * len(DOCUMENTS))


@pytest.mark.parametrize("rows", [IDS, [{"messages": exchange(n)} for n in range(COUNT)]])
def test_a_named_field_that_the_rows_lack_is_reported_and_blames_no_sound_row(tmp_path, rows):
    plain, named = audit(tmp_path, rows), audit(tmp_path, rows, field="body")
    assert (named.findings, named.tokens) == ([], plain.tokens)
    (notice,) = set(named.notices) - set(plain.notices)
    assert notice.endswith("its first rows have nothing in the field 'body'.")

    renamed = [{"body": next(iter(row.values()))} for row in rows[1:]]
    (finding,) = audit(tmp_path, [rows[0], *renamed], field="body").findings
    assert (finding.code, [place.row for place in finding.rows]) == ("bad-row", [1])
    assert "it has nothing in the field 'body'" in finding.message


def test_plain_text(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join([*SENTENCES[:3], "", "5 €", "<s><s>a"]), "utf-8")
    result = tokviz.audit(TOKENIZER, tmp_path / "a.txt")
    assert (result.layout, faults(result)) == ("text", {"double-bos": [5], "text-lost": [4]})
    result = audit(tmp_path, [{"body": "a"}, {"body": None}, {"body": "b c"}], field="Body")
    assert (result.rows, result.findings) == (2, [])
    assert (
        result.tokens
        == result.trained_tokens
        == sum(map(len, TOKENIZER.encode_batch(["a", "b c"])))
    )


@pytest.mark.slow
def test_a_prompt_that_ends_in_a_space(tmp_path):
    pairs = [("Reply:", " yes"), ("Reply: ", "yes"), ("Reply:\n\n", "yes")]
    file = json_lines(tmp_path / "a.jsonl", [{"prompt": p, "completion": c} for p, c in pairs])
    result = tokviz.audit(real.path("gpt2"), file, row=2)
    assert faults(result) == {"boundary-merge": [2, 3]}
    assert result.row.sequences[0].result.ids[-1] == 3763
    assert result.row.sequences[0].labels == ["masked", "masked", "fault"]


def test_the_example_has_every_fault(run, tmp_path):
    words = ["audit", NAME, FAULTY_DATA, "--max-len", 96, "--candidates", "demo:bpe"]
    words += ["--loss", "assistant"]
    status, output = run(*words, "--json", "--html", tmp_path / "out.html")
    assert (status, [finding["code"] for finding in output["findings"]]) == (1, [*RULES])
    assert [origin["verdict"] for origin in output["origin"]] == ["some", "some"]
    result = tokviz.audit(NAME, FAULTY_DATA, max_len=96, loss="assistant", candidates="demo:bpe")
    assert {"version": 1, **result.to_dict()} == output
    assert result.to_frame()["count"].tolist() == [f["count"] for f in output["findings"]]
    write_faulty_data(DEMOS, tmp_path / "again")
    for file in FAULTY_DATA.iterdir():
        assert file.read_bytes() == (tmp_path / "again" / file.name).read_bytes()


def test_the_options_of_the_command(run):
    words = ["audit", NAME, FAULTY_DATA / "chats.jsonl"]
    errors = ["bad-row", "template-fails", "nothing-trained", "content-dropped"]
    errors += ["arguments-encoded-twice", "template-leaks-repr"]
    assert run(*words, "--ignore", *errors)[0] == 0
    assert run(*words, "--ignore", *errors, "--fail-on", "warning")[0] == 1
    assert "fault     │<|end|>│" in run(*words, "--row", 3)[1]
    assert "it has no row 17, but only 1 to 16" in run(*words, "--row", 17)[1]
    assert "Name one file" in run("audit", NAME, FAULTY_DATA, "--row", 1)[1]
    assert "has no chat template" in run("audit", "demo:bpe", words[2])[1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", "", "it has no rows"),
        ("a.jsonl", '{"body": "a"}', "Their fields are 'body'. Name one with --field"),
        ("a.json", '[{"text": "a"}, {"te', "line 1: not valid JSON"),
        ("a.jsonl", lines([{"text": "a"}]).encode("utf-16"), "not UTF-8"),
        ("a.pt", b"\x80\x04N.", "never loads"),
        ("a.arrow", as_table(IDS, write_arrow)[:-99], "not a valid Arrow file"),
        ("a.jsonl.zst", CONTAINERS["a.jsonl.zst"](IDS)[:-9], "a damaged or cut zstd file"),
    ],
    ids=lambda value: value[:16] if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_audited(name, content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        tokviz.audit(TOKENIZER, write(tmp_path, {name: content}) / name)
