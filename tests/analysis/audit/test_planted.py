"""Plant each fault at random rows of sound data, under published templates.

transformers renders and masks the sound data. Exactly the planted rows must be reported.
"""

import copy
import json
import random
import re

import pyarrow as pa
import pytest
from pyarrow import parquet

import tokviz
from tests.analysis.audit import published
from tests.analysis.audit.data import faults
from tests.scale import scaled

pytestmark = pytest.mark.slow

EVERY = sorted(path.stem for path in published.folder().glob("*_training.jinja"))
CHOSEN = [f"{name}_training" for name in ("qwen2_5", "qwen3", "llama3_1", "gemma3", "gptoss")]
PLAIN = ["ua", "sua", "uaua", "suauaua"] * 5
EVERY_SHAPE = ["ua", "suaua", "ur", "urur", "uaur", "ucoa", "sucoaua", "upooa", "ucocor"]


def planted(rows, plant, seed):
    """Return the rows with a fault in some, and the numbers of those."""
    numbers = sorted(random.Random(seed).sample(range(1, len(rows) + 1), 4))
    changed = [plant(copy.deepcopy(r)) if n in numbers else r for n, r in enumerate(rows, 1)]
    return changed, numbers


def last(**changes):
    return lambda row: row | {"messages": [*row["messages"][:-1], row["messages"][-1] | changes]}


def first_role(row):
    next(m for m in row["messages"] if m["role"] == "user")["role"] = "human"
    return row


IN_CHATS = {
    "content-dropped": last(function_call={"name": "get_time", "arguments": "{}"}),
    "field-ignored": lambda row: row | {"notes": "The shop was closed that day."},
    "empty-answer": last(content=" "),
    "unknown-role": first_role,
}


@pytest.mark.parametrize("name", CHOSEN)
def test_faults_in_conversations(name):
    native, tokenizer = published.tokenizers(name)
    bookkeeping = {"id": "row 1", "source": "A book that we found", "score": 4.5, "split": "train"}
    sound = [row | bookkeeping for row in published.conversations(PLAIN)]
    sound[0]["messages"][0]["content"] += "\n"
    sound[1]["prompt"] = sound[1]["messages"][1]["content"]
    assert tokviz.audit(tokenizer, sound, loss="assistant").findings == []
    for code, plant in IN_CHATS.items():
        rows, numbers = planted(sound, plant, code)
        found = faults(tokviz.audit(tokenizer, rows, loss="assistant"))
        is_refused = not published.rendered(native, rows[numbers[0] - 1])
        assert found["template-fails" if is_refused else code] == numbers, code
        assert all({*listed} <= {*numbers} for listed in found.values()), code


def stored_faults(native):
    """Return a way to plant each fault in a row of ids."""

    def trained(row):
        return [n for n, label in enumerate(row["labels"]) if label != -100]

    def masking(choose):
        def plant(row):
            row["labels"][choose(row)] = -100
            return row

        return plant

    def spliced(row, place, ids):
        labels = ids if row["labels"][place] != -100 else [-100] * len(ids)
        row["input_ids"][place : place + 1], row["labels"][place : place + 1] = ids, labels
        return row

    def spelled_out(row):
        pieces = native.convert_ids_to_tokens(row["input_ids"])
        place = next(n for n in trained(row) if re.fullmatch("Ġ[a-z]{2,}", pieces[n]))
        return spliced(row, place, native.convert_tokens_to_ids([*pieces[place]]))

    def with_a_space_in_a_header(row):
        place = trained(row)[0] - 1
        space = native.convert_tokens_to_ids("Ġ")
        return spliced(row, place, [space, row["input_ids"][place]])

    return [
        ("mask-misplaced", masking(lambda row: trained(row)[0])),
        ("mask-misplaced", masking(lambda row: trained(row)[-4])),
        ("prompt-trained", lambda row: row | {"labels": row["input_ids"]}),
        ("template-differs", lambda row: {key: values[1:] for key, values in row.items()}),
        ("template-differs", with_a_space_in_a_header),
        ("non-canonical-ids", spelled_out),
    ]


@pytest.mark.parametrize("name", CHOSEN)
def test_faults_in_stored_chats(name):
    native, tokenizer = published.tokenizers(name)
    sound = [published.labelled(native, row) for row in published.conversations(PLAIN)]
    result = tokviz.audit(tokenizer, sound, loss="assistant")
    assert (result.findings, result.stored_chats) == ([], len(sound))
    for seed, (code, plant) in enumerate(stored_faults(native)):
        rows, numbers = planted(sound, plant, seed)
        found = faults(tokviz.audit(tokenizer, rows, loss="assistant"))
        assert found.get(code) == numbers, seed
        assert all({*listed} <= {*numbers} for listed in found.values()), seed


@pytest.mark.parametrize("name", scaled([*CHOSEN, "mistral_v3_training", "gemma4_training"], EVERY))
def test_calls_and_reasoning_are_dropped_only_where_a_search_says_so(name):
    native, tokenizer = published.tokenizers(name)
    rows = [r for r in published.conversations(EVERY_SHAPE) if published.rendered(native, r)]
    if not rows:
        pytest.skip("The template takes no plain texts.")
    needed = re.compile(r"(?:No\.|Lisbon) \d+|Looks up the \w+|How far ahead")
    texts = [(needed.findall(json.dumps(row)), published.rendered(native, row)) for row in rows]
    lacking = [n for n, (words, text) in enumerate(texts, 1) if not all(w in text for w in words)]
    assert faults(tokviz.audit(tokenizer, rows)).get("content-dropped", []) == lacking

    stored = [published.labelled(native, row) for row in rows]
    found = faults(tokviz.audit(tokenizer, stored, loss="assistant"))
    assert not found.keys() & {"template-differs", "mask-misplaced", "prompt-trained"}
    assert "non-canonical-ids" not in found


@pytest.mark.parametrize("name", CHOSEN)
def test_a_chat_can_be_cut_anywhere_but_not_written_by_another_template(name):
    native, tokenizer = published.tokenizers(name)
    rows = [*published.conversations(["ua", "uaua"])]
    whole = published.labelled(native, rows[0])
    cuts = [{key: ids[:n] for key, ids in whole.items()} for n in range(2, len(whole["labels"]))]
    assert faults(tokviz.audit(tokenizer, cuts), False).keys() <= {"missing-eos", "nothing-trained"}

    others = [published.tokenizers(other)[0] for other in CHOSEN if other != name]
    texts = [published.rendered(other, row) for other in others for row in rows]
    foreign = [{"input_ids": native.encode(text, add_special_tokens=False)} for text in texts]
    found = faults(tokviz.audit(tokenizer, foreign))
    assert found["template-differs"] == [*range(1, len(foreign) + 1)]


def test_arguments_in_a_string_and_arguments_from_arrow(tmp_path):
    from datasets import Dataset

    sound = [*published.conversations(["ucoa", "ua", "upooa"] * 2)]
    calls = [call for row in sound for m in row["messages"] for call in m.get("tool_calls", [])]
    calls[0]["function"]["arguments"]["days"] = None  # That one is meant.
    as_strings = copy.deepcopy(sound)
    function = as_strings[2]["messages"][1]["tool_calls"][1]["function"]
    function["arguments"] = json.dumps(function["arguments"])
    qwen2_5, qwen3 = (published.tokenizers(name)[1] for name in CHOSEN[:2])
    assert faults(tokviz.audit(qwen2_5, as_strings)) == {"arguments-encoded-twice": [3]}
    assert tokviz.audit(qwen3, as_strings).findings == tokviz.audit(qwen2_5, sound).findings == []

    parquet.write_table(pa.Table.from_pylist(sound), tmp_path / "structs.parquet")
    filled = Dataset.from_list(sound)
    for given in (tmp_path / "structs.parquet", filled, filled.to_list()):
        assert faults(tokviz.audit(qwen2_5, given)) == {"null-keys-added": [1, 3, 6]}

    as_json = Dataset.from_list(sound, on_mixed_types="use_json")
    as_json.save_to_disk(tmp_path / "saved")
    as_json.to_parquet(tmp_path / "hub" / "data" / "train-00000-of-00001.parquet")
    as_json.info.write_to_directory(tmp_path / "hub")
    expected = tokviz.audit(qwen2_5, sound).tokens
    for given in (as_json, tmp_path / "saved", tmp_path / "hub"):
        result = tokviz.audit(qwen2_5, given)
        assert (result.findings, result.tokens) == ([], expected)
