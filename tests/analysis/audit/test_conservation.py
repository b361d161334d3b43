"""Every string of a row reaches the tokens or is reported, and the loss is the stated one."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokviz
from tests import real
from tests.analysis.audit.data import (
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
from tests.scale import thorough

QUESTION, ANSWER = exchange(0)
LOOP = "{%% for m in messages %%}<|{{ m.role }}|>\n{{ %s }}<|end|>\n{%% endfor %%}"


def lost(template, *contents):
    """Return the lost stretches of each message that has any."""
    roles = ["user", "assistant"] * len(contents)
    messages = [{"role": r, "content": c} for r, c in zip(roles, contents, strict=False)]
    (chat,) = tokviz.chat(TOKENIZER, messages=messages, template=LOOP % template).results
    return {d.message: [d.text[start:end] for start, end in d.spans] for d in chat.dropped}


@pytest.mark.parametrize(
    ("template", "contents", "expected"),
    [
        ("m.content if not loop.last", ["Yes", "Yes"], {1: ["Yes"]}),
        ("m.content if not loop.last", ["Hi", "assistant"], {1: ["assistant"]}),
        ("m.content if not loop.last", ["Hi", "👍"], {1: ["👍"]}),
        ("m.content[:4]", ["नमस्ते दुनिया", "Hi"], {0: ["ते दुनिया"]}),
        ("m.content.split('#')[0]", ["a # b", "c"], {0: ["# b"]}),
        ("m.content.split('</t>')[-1]", ["a", "<t>Hm.</t> So"], {1: ["<t>Hm.</t>"]}),
        ("m.content | trim", ["\n a \n", " b"], {}),
        ("m.content | tojson(ensure_ascii=true)", ['"é"\n', "\\ 🦙"], {}),
        ("[m.content]", ["it's", "\t🦙"], {}),
        ("m.content | upper | e", ["a < b", "c"], {}),
    ],
)
def test_what_a_template_drops(template, contents, expected):
    assert lost(template, *contents) == expected


@given(st.lists(st.text("ab é🦙\n", max_size=9), min_size=1, max_size=3), st.integers(0, 9))
def test_exactly_the_characters_past_a_cut_are_dropped(contents, cut):
    expected = {n: [text[cut:].strip()] for n, text in enumerate(contents) if text[cut:].strip()}
    assert lost(f"m.content[:{cut}]", *contents) == expected


def test_a_text_with_more_characters_than_there_are_marks():
    (stretch,) = lost("m.content[:-50]", "ab" * 70_000, "")[0]
    assert 47 <= len(stretch) <= 50


def test_dropped_text_is_struck_through_everywhere(run, tmp_path):
    row = {"messages": [QUESTION, ANSWER | {"reasoning": "<b>Hm.</b>", "thinking": "<b>Hm.</b>"}]}
    result = tokviz.audit(TOKENIZER, [row], row=1)
    assert "⟦<b>Hm.</b>⟧" in str(result)
    assert "~~`<b>Hm.</b>`~~" in result.to_markdown()
    assert "<del>&lt;b&gt;Hm.&lt;/b&gt;</del>" in result.to_html()
    file = json_lines(tmp_path / "a.json", [row])
    (chat,) = run("chat", NAME, "--messages", file, "--json")[1]["results"]
    assert chat["dropped"] == result.to_dict()["row"]["sequences"][0]["dropped"]
    assert chat["dropped"][0]["where"] == "the reasoning of message 2 (assistant)"
    reads_one = LOOP % "m.reasoning_content ~ m.content"
    assert tokviz.audit(TOKENIZER, [row], template=reads_one).findings == []


PROSE = "The shop was closed that day."
CHAT = {"messages": [QUESTION, ANSWER]}


@pytest.mark.parametrize(
    ("code", "row"),
    [
        (
            "field-ignored",
            {"question": "Who?", "context": "CREATE TABLE a (b INT)", "answer": " 1"},
        ),
        ("field-ignored", {"text": "Hi", "Summary": PROSE}),
        ("field-ignored", CHAT | {"注释": "那天商店没有开门营业"}),
        ("field-ignored", CHAT | {"documents": [{"title": "A", "text": "Closed"}]}),
        (
            "field-ignored",
            {"system": "Be kind.", "messages": [QUESTION | {"role": "system"}, *exchange(1)]},
        ),
        ("content-dropped", {"messages": [QUESTION, ANSWER | {"critique": PROSE}]}),
        ("content-dropped", CHAT | {"chat_template_kwargs": {"documents": [{"text": PROSE}]}}),
        ("content-dropped", labelled(0) | {"messages": [*exchange(0), *exchange(5)]}),
        ("content-dropped", labelled(0) | {"text": PROSE}),
        ("field-ignored", labelled(0) | CHAT | {"context": PROSE}),
        ("field-ignored", CHAT | {"functions": [{"name": "f", "description": "Gets it"}]}),
        ("content-dropped", labelled(0) | {"messages": [*exchange(0), *exchange(0)]}),
        ("template-leaks-repr", {"messages": [QUESTION, ANSWER | {"content": [{"text": "Hi"}]}]}),
        (None, {"messages": [QUESTION, ANSWER | {"content": 42}]}),
        (None, CHAT | {"home": "United States of America"}),
        ("empty-answer", {"prompt": "Well?", "completion": " "}),
        (None, labelled(0) | CHAT | {"prompt": QUESTION["content"], "source": PROSE}),
        (None, CHAT | {"prompt_id": PROSE, "meta": {"a": PROSE}, "model_b": "GPT 4", "n": [1]}),
        (None, CHAT | {"text": f"### Q: {QUESTION['content']} ### A: {ANSWER['content']}"}),
        (None, {"messages": [QUESTION | {"name": "Ann", "country": "New Zealand"}, ANSWER]}),
        (
            None,
            {"instruction": "Sum up.", "context": PROSE, "response": "Closed.", "category": "a"},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_columns_and_keys(code, row):
    assert faults(tokviz.audit(TOKENIZER, [row])) == ({code: [1]} if code else {})


def test_sharegpts_tool_speakers_become_calls_and_results():
    call = {"name": "f", "arguments": {"city": "Lisbon"}}
    values = {"human": "Hi", "function_call": json.dumps(call), "observation": "Dry", "gpt": "Dry."}
    row = {"conversations": [{"from": key, "value": value} for key, value in values.items()]}
    result = tokviz.audit(TOKENIZER, [row], row=1)
    written = f"<|assistant|>\n<|call|>{json.dumps(call)}<|end|>\n<|tool|>\nDry<|end|>"
    assert written in result.row.sequences[0].result.text
    assert (result.findings, "speakers" in [n.code for n in result.notices]) == ([], True)
    row["conversations"][1]["value"] = "f(city)"
    assert faults(tokviz.audit(TOKENIZER, [row])) == {"unknown-role": [1]}


@pytest.mark.parametrize("prompt", [[QUESTION], QUESTION["content"]], ids=["messages", "text"])
def test_a_prompt_is_kept_beside_answers_that_hold_a_users_turn(prompt):
    row = {"prompt": prompt, "chosen": [ANSWER, *exchange(3)], "rejected": [ANSWER, *exchange(5)]}
    result = tokviz.audit(TOKENIZER, [row], row=1)
    assert [QUESTION["content"] in part.result.text for part in result.row.sequences] == [True] * 2


def trained(number):
    return sum(label != -100 for label in labelled(number)["labels"])


def test_each_loss(run, tmp_path):
    messages = [*exchange(0), *exchange(2)]
    file = json_lines(tmp_path / "a.jsonl", [{"messages": messages}])
    tokens = len(labelled(0)["labels"]) + len(labelled(2)["labels"]) - 1
    answers = trained(0) + trained(2)
    for loss, expected in {
        "all": tokens,
        "assistant": answers,
        "completion": trained(2) + 1,
    }.items():
        output = run("audit", NAME, file, "--loss", loss, "--json")[1]
        assert (output["loss"], output["trained_tokens"]) == (loss, expected)
    assumed = tokviz.audit(TOKENIZER, file)
    assert (assumed.loss, assumed.notices[0].code) == (None, "loss-assumed")
    assert f"{answers} ({answers / tokens:.0%})" in str(assumed)
    assert f"all {tokens} by TRL's default" in str(assumed)

    messages[1] = messages[1] | {"weight": 0}
    weighted = tokviz.audit(TOKENIZER, [{"messages": messages}])
    assert weighted.trained_tokens == trained(2)
    assert any("TRL would not read weight" in notice for notice in weighted.notices)
    with pytest.raises(ValueError, match="no such loss"):
        tokviz.audit(TOKENIZER, file, loss="answers")


def test_labels_count_alone_once_the_loss_is_stated():
    ids, labels = labelled(0).values()
    mask = [int(label != -100) for label in labels]
    both, only_mask = (
        {"input_ids": ids, "completion_mask": mask} | m for m in ({"labels": ids}, {})
    )
    counts = [
        tokviz.audit(TOKENIZER, [row], loss=loss).trained_tokens
        for row in (both, only_mask)
        for loss in (None, "completion", "all")
    ]
    assert counts == [sum(mask), len(ids), len(ids), sum(mask), sum(mask), len(ids)]


def test_a_completion_that_holds_a_tools_turn_trains_it():
    completion = [ANSWER, {"role": "tool", "content": "Dry"}, ANSWER]
    rows = [{"prompt": [QUESTION], "completion": completion}]
    assert faults(tokviz.audit(TOKENIZER, rows, loss="completion")) == {"prompt-trained": [1]}
    assert tokviz.audit(TOKENIZER, rows, loss="assistant").findings == []


def test_a_template_and_its_variables_from_the_command_line(run, tmp_path):
    (tmp_path / "t.jinja").write_bytes(
        b"\xef\xbb\xbf" + (LOOP % "m.content if keep").replace("\n", "\r\n").encode()
    )
    words = ["audit", NAME, json_lines(tmp_path / "a.jsonl", [CHAT]), "--json"]
    words += ["--template", tmp_path / "t.jinja", "--set"]
    assert run(*words, "keep=true")[1]["tokens"] == len(labelled(0)["labels"]) - 1
    status, output = run(*words, "kep=true")
    assert (status, output["findings"][0]["code"]) == (1, "content-dropped")
    assert any("Did you mean keep?" in notice for notice in output["notices"])


def test_stored_chats_are_cut_whole_without_a_template(tmp_path):
    model = write(tmp_path / "base", chat_model(chat_template=None))
    chat = tokviz.chat(model, messages=exchange(0) * 2, template=CHATML, no_generation_prompt=True)
    ids = chat.results[0].ids
    result = tokviz.audit(model, [{"input_ids": ids}] * 2, max_len=len(ids) - 5)
    assert (result.documents, result.cut.rows, result.cut.tokens) == (2, 2, 10)


def test_targets_that_are_longer_than_the_ids_get_no_share():
    ids = TOKENIZER.encode("Hi", eos=True)
    rows = [{"input_ids": ids, "labels": TOKENIZER.encode(SENTENCES[0], eos=True)}]
    assert "%)" not in str(tokviz.audit(TOKENIZER, rows))


def rollout(number, spelled=False, key="completion_ids"):
    ids, labels = labelled(number).values()
    first = next(n for n, label in enumerate(labels) if label != -100)
    answer = ids[first:-1]
    if spelled:
        place = max(range(len(answer) - 1), key=lambda n: len(TOKENIZER.decode(answer[n : n + 1])))
        letters = TOKENIZER.encode_batch([*TOKENIZER.decode(answer[place : place + 1])])
        answer[place : place + 1] = [id for letter in letters for id in letter]
    return {"prompt_ids": ids[:first], key: answer}


def test_rollouts():
    rows = [rollout(n, n == 1, "response_ids" if n else "completion_ids") for n in range(5)]
    rows[2] |= {"prompt_ids": [PAD] * 2 + rows[2]["prompt_ids"], "solution": PROSE}
    sizes = [len([*row.values()][1]) for row in rows]
    rows[3]["response_ids"] += [PAD] * 3
    rows[4] |= {
        "response_ids": rows[4]["response_ids"] + [EOS],
        "response_mask": [1] * sizes[4] + [0],
    }
    result = tokviz.audit(TOKENIZER, rows, loss="completion")
    assert (result.layout, result.trained_tokens) == ("rollout", sum(sizes))
    assert faults(result) == {"non-canonical-ids": [2]}


@pytest.mark.parametrize("joined", [False, True])
def test_sampled_ids_in_every_row_do_not_blame_the_tokenizer(joined):
    rows = [rollout(number, spelled=True) for number in range(30)]
    rows = [row["prompt_ids"] + row["completion_ids"] for row in rows] if joined else rows
    assert faults(tokviz.audit(TOKENIZER, rows)) == {"non-canonical-ids": [*range(1, 31)]}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["demo:unigram", "gpt2", "bert", "t5", "mistral", *map(thorough, ["roberta", "xlmr-spm"])],
)
def test_a_tokenizers_own_ids_come_back_wherever_they_are_cut(name):
    tokenizer = tokviz.load(name) if ":" in name else real.load(name)
    text = "  It's 1,024 °C…\n\n\tनमस्ते 🦙 مرحبا 11:20 你好, isn't it? unbelievably so"
    ids, *others = tokenizer.encode_batch([text, *SENTENCES], eos=name != "bert")
    stream = [id for document in [ids, *others[:2]] * 17 for id in document]
    chunks = [stream[start : start + 16] for start in range(0, len(stream), 16)]
    for rows in ([ids[:stop] for stop in range(1, len(ids) + 1)] + others, chunks):
        result = tokviz.audit(tokenizer, rows)
        assert "non-canonical-ids" not in faults(result)
        assert "no-round-trip" not in [notice.code for notice in result.notices]


def stored(text):
    return {"input_ids": TOKENIZER.encode(f"<s><|user|>\n{text}<|end|>\n")}


IDS, LABELS = labelled(0).values()
ANSWERING = "<|end|>\n<|assistant|>\n"
INVERTED = [id if label == -100 else -100 for id, label in zip(IDS, LABELS, strict=True)]


@pytest.mark.parametrize(
    ("code", "row"),
    [
        ("labels-differ", {"input_ids": IDS, "labels": LABELS[:-5]}),
        ("labels-differ", {"input_ids": IDS, "labels": [x for x in LABELS if x != -100]}),
        ("mask-misplaced", {"input_ids": IDS, "labels": INVERTED}),
        ("mask-misplaced", {"input_ids": IDS, "action_mask": [1] * 5}),
        ("nothing-trained", {"input_ids": IDS, "response_mask": [0] * trained(0)}),
        ("special-in-content", stored(f"Is <|user|> a tag?{ANSWERING}Yes")),
        ("template-differs", stored("Hi<|end|><|assistant|>\nYes")),
        ("empty-answer", stored(f"Hi{ANSWERING}")),
        (
            "arguments-encoded-twice",
            stored(f"Hi{ANSWERING}<|call|>" + json.dumps({"name": "f", "arguments": '{"a": 1}'})),
        ),
        ("content-dropped", rollout(0) | {"completion": PROSE}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_fault_in_a_stored_chat(code, row):
    assert faults(tokviz.audit(TOKENIZER, [row])) == {code: [1]}


@pytest.mark.parametrize(
    ("code", "row"),
    [
        ("mask-unused", labelled(0) | {"turn_mask": [0] * len(IDS)}),
        ("mask-unused", labelled(0) | {"messages": [QUESTION, ANSWER | {"weight": 0}]}),
        ("no-turns", rollout(0) | {"prompt_ids": TOKENIZER.encode(PROSE)}),
    ],
)
def test_what_was_not_applied_or_checked_is_said(code, row):
    assert [notice.code for notice in tokviz.audit(TOKENIZER, [row]).notices] == [code]


def test_a_batch_whose_labels_have_other_rows_is_refused():
    with pytest.raises(ValueError, match="2 rows, but 1 of labels"):
        tokviz.audit(TOKENIZER, {"input_ids": [IDS, IDS], "labels": [LABELS]})
