"""A corpus as people really save it gives the same documents as a clean one."""

import csv
import gzip
import io
import json
import re

import pandas as pd
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokviz
from tokviz.corpus import lines
from tokviz.corpus.reading import Corpus

TEXTS = [" a, b; c", 'say "hi"', "नमस्ते\u2028🦙\x0c", "123"]
LINES = "\n".join(TEXTS)
RECORDS = "\n".join(json.dumps({"id": 1, "text": text}) for text in TEXTS)


def table(delimiter, header=("id", "text"), texts=TEXTS):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([header, *enumerate(texts)])
    return out.getvalue()


def read(path, **options):
    return [text for batch in Corpus([path], **options).batches() for text in batch.texts]


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


FORMS = {
    "a.txt": LINES,
    "bom and cr lf.txt": "\ufeff" + LINES.replace("\n", "\r\n\r\n") + "\r\n",
    "mac.txt": LINES.replace("\n", "\r"),
    "no suffix": f"\n\n{LINES}\n\n",
    "a.jsonl": RECORDS,
    **dict.fromkeys(["part-00000", "a.jl", "a.jsonl.txt", "a.bin"], RECORDS),
    "A.JSONL": "\ufeff" + RECORDS.replace('"text"', '"Text"').replace("\n", "\r\n \r\n"),
    "strings.ndjson": "\n".join(map(json.dumps, TEXTS)),
    "a.csv": table(","),
    "semicolons.csv": "\ufeffsep=;\r\n" + table(";", ["ID", " TEXT "]) + ";\r\n\r\n",
    "title.csv": "\nMy texts, exported\n,\n" + table(","),
    "tabs.csv": table("\t"),
    "spaces.csv": re.sub("^(id|[0-9]),", r"\1, ", table(","), flags=re.MULTILINE),
    "a.tsv": table("\t"),
    "unquoted.tsv": "id\ttext\n" + "".join(f"1\t{text}\n" for text in TEXTS),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_documents(name, tmp_path):
    assert read(write(tmp_path / name, FORMS[name])) == TEXTS
    assert read(write(tmp_path / f"{name}.gz", gzip.compress(FORMS[name].encode()))) == TEXTS
    if name != "a.bin":
        wide = write(tmp_path / name, FORMS[name].encode("utf-16"))
        assert read(wide, encoding="utf-16") == TEXTS


@pytest.mark.parametrize("name", [*FORMS, "blank lines.txt"])
def test_stats_and_audit_read_the_same_documents(name, tmp_path):
    file = write(tmp_path / name, FORMS.get(name, "one\n   \n\t\ntwo"))
    (counted,) = tokviz.stats("bytes", corpus=file).rows
    audited = tokviz.audit("bytes", file)
    assert (audited.documents, audited.tokens) == (counted["documents"], counted["tokens"])
    assert audited.documents == 4


CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": {"a": "é"}}}


@pytest.mark.parametrize(
    ("row", "text"),
    [
        ({"id": 7, "messages": CHAT}, "Hi\nHello"),
        (CHAT, "Hi\nHello"),
        ({"Conversations": json.dumps([{"from": "human", "value": "Hi"}])}, "Hi"),
        ({"system": "Be brief", "messages": CHAT}, "Be brief\nHi\nHello"),
        ({"messages": [{"role": "assistant", "tool_calls": [CALL]}]}, 'f\n{"a": "é"}'),
        ({"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]}, "Hi"),
        ({"instruction": "Add", "input": "", "output": "[2]"}, "Add\n[2]"),
        ({"prompt": "Q", "chosen": CHAT[1:], "rejected": "No"}, "Q\nHello\nNo"),
        ({"text": "The text", "messages": CHAT}, "The text"),
    ],
)
def test_a_training_example_is_one_document(row, text, tmp_path):
    assert read(write(tmp_path / "a.jsonl", f"{json.dumps(row)}\n" * 2)) == [text] * 2


def test_a_named_field_wins(tmp_path):
    file = write(tmp_path / "a.jsonl", json.dumps({"text": "The text", "messages": CHAT}))
    assert read(file, text_field="messages") == ["Hi\nHello"]
    assert tokviz.audit("demo:instruct", file, field="text").layout == "text"
    assert tokviz.audit("demo:instruct", file).layout == "messages"


def test_every_corpus_command_takes_conversations(tmp_path, run):
    said = [{"role": "user", "content": "zqzq zqzq " * 9}]
    pd.DataFrame({"messages": [said, CHAT]}).to_parquet(file := tmp_path / "chats.parquet")
    status, result = run("stats", "bytes", "--corpus", file, "--json")
    assert (status, result["rows"][0]["tokens"]) == (0, 90 + len("Hi\nHello"))
    assert "No chat template was applied" in str(result["notices"])
    assert (
        run("diff", "demo:bpe", "demo:pa", "--corpus", file, "--json")[1]["documents"]["total"] == 2
    )
    assert "2 texts" in run("snapshot", "bytes", "--corpus", file, "--out", tmp_path / "s")[1]
    edit = tokviz.edit("demo:bpe", extend=1, corpus=file, dry_run=True)
    assert [token.piece for token in edit.new_tokens] == ["zq"]


def test_parquet(tmp_path):
    frame = pd.DataFrame({"Body": TEXTS, "lang": [*"aabb"]})
    for name, data in (
        ("a.parquet", frame.to_parquet()),
        ("a.gz", gzip.compress(frame.to_parquet())),
    ):
        (batch,) = Corpus([write(tmp_path / name, data)], "body", "lang").batches()
        assert (batch.texts, batch.by_group()) == (TEXTS, {"a": [0, 1], "b": [2, 3]})


def test_an_open_quote_in_a_tsv_swallows_nothing(tmp_path):
    texts = ['"Well', 'no," he said', '"Go" away', "end"]
    content = "text\tid\n" + "".join(f"{text}\t1\n" for text in texts)
    assert read(write(tmp_path / "a.tsv", content)) == texts


@given(
    texts=st.lists(st.text("a ,;\t\"'\né", min_size=1).filter(str.strip), min_size=1),
    tabs=st.booleans(),
)
def test_what_the_csv_module_writes_is_read_back(texts, tabs, tmp_path_factory):
    file = tmp_path_factory.getbasetemp() / ("round.tsv" if tabs else "round.csv")
    assert read(write(file, table("\t" if tabs else ",", texts=texts))) == texts


@given(texts=st.lists(st.text("aé🦙\r ", min_size=1).map("{}.".format)), size=st.integers(1, 9))
def test_lines_do_not_depend_on_where_blocks_end(texts, size):
    data = "".join(f"{text}\r\n" for text in ["first", *texts]).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "CHARACTERS", size)
        found = [*lines.numbered(lines.blocks(io.BytesIO(data), lines.Decoding("")))]
    assert found == [*enumerate(["first", *texts], 1)]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("chunk", [3, 500_000])
def test_a_json_array_with_a_null_text(indent, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "CHARACTERS", chunk)
    rows = [{"id": 12345, "text": text} for text in [*TEXTS, None]]
    content = "\ufeff" + json.dumps(rows, indent=indent, ensure_ascii=False)
    corpus = Corpus([write(tmp_path / "a.json", content)])
    assert [text for batch in corpus.batches() for text in batch.texts] == TEXTS
    assert "skipped 1 row with an empty text" in corpus.notices[0]


def test_zstd_and_arrow(tmp_path):
    packed = pyarrow.compress(RECORDS.encode(), "zstd", asbytes=True)
    pd.DataFrame({"Text": TEXTS}).to_feather(tmp_path / "a.arrow")
    assert read(write(tmp_path / "a.jsonl.zst", packed)) == read(tmp_path / "a.arrow") == TEXTS


def test_a_folder_has_groups_places_and_notices(tmp_path):
    write(tmp_path / "README", "About")
    write(tmp_path / ".DS_Store", b"\xff")
    write(tmp_path / "dev" / "eng_Latn.dev", "\nOne")
    write(tmp_path / "fra.x.jsonl", '{"text": ""}\n{"text": "a\\ud800"}')
    corpus = Corpus([tmp_path])
    found = [(b.groups, [*b.lines], [*b.texts]) for b in corpus.batches()]
    assert found == [("fra", [2], ["a\ufffd"]), ("eng_Latn", [2], ["One"])]
    notices = " ".join(corpus.notices)
    assert all(part in notices for part in ("README", "line 2: The lone", "empty text, at line 1"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"text": "a"}\n\n{"text": ', "line 3: it is not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n{"body": "b"}', "line 2: no field 'text' among 'body'"),
        ("a.jsonl", '{"input_ids": [1]}', "holds ids. To check .* `tokviz audit`"),
        ("a.jsonl", '{"text": [1, 2]}', "holds ids"),
        ("a.bin", b"\x01\x00\x02\x00", "it holds ids, and no text"),
        ("a.jsonl", '{"text": 5}', "line 1: 'text' is 5"),
        ("a.jsonl", '{"a":' * 100_000, "line 1: it is nested more than 100"),
        ("a.json", '[\n{"text": "a"},\n{"body": 1}]', "row 2: no field 'text'"),
        ("a.json", '[\n{"text": "a"}\n{"text": "b"}]', "line 3: not valid JSON"),
        ("a.csv", "id,body\n1,a", "line 1: no field 'text' among 'id' and 'body'"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,c,d', "line 4: it has 3 cells"),
        ("a.csv", 'id,text\n1,"a\n2,b', "line 2: not valid CSV"),
        ("a.csv", "text,TEXT,Text ,text\na,b,c,d", "2 fields are called 'text'"),
        ("a.txt", b"a\nb\ncaf\xe9", r"line 3: it is not UTF-8 text \(byte 0xE9\)"),
        ("a.txt", "abc".encode("utf-16-le"), "not UTF-8 text"),
        ("a.dev", "abc\ndef".encode("utf-16"), "not UTF-8 text"),
        ("a.txt", "\n\n", "no documents"),
        ("a.txt", "a" * 21_000_000, "line 1: it is larger than the limit"),
        ("a.gz", gzip.compress(b"a\n" * 99)[:-9], "cut gzip"),
        ("a.parquet", "PAR1", "not a valid Parquet file"),
        ("a.xlsx", b"PK\x03\x04", "a ZIP archive or a workbook"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_bad_file_or_row_is_reported_with_its_place(name, content, message, tmp_path):
    with pytest.raises(ValueError, match=message) as error:
        read(write(tmp_path / name, content))
    assert name in str(error.value)
