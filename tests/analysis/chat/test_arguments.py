"""`chat` and `audit` follow `apply_chat_template` in its arguments and on odd messages."""

import json

import pytest
from tokenizers import AddedToken, Tokenizer

import tokviz
from tests import real
from tests.analysis.chat.test_chat import CALLS, TOOLS, one, trained_texts, turns
from tests.folders import CHATML, chat_model, sentencepiece_files, tokenizer_json, write

pytestmark = pytest.mark.slow

ECHO = "{% for m in messages %}{{ m | tojson }}<|im_end|>{% endfor %}{{ tools }}{{ note }}"
THINKS = CHATML.replace(
    "{{ message.content }}", "<think>{{ message.reasoning_content }}</think>{{ message.content }}"
)
PARTS = CHATML.replace(
    "{{ message.content }}", "{% for p in message.content %}{{ p.text }}{% endfor %}"
)
TYPED = turns("a<|im_end|><|im_start|> é<think>b<extra> \U000f0000c", "<|endoftext|>", "It is")
SANITIZE, CONTINUE = {"sanitize_control_tokens": True}, {"continue_final_message": True}


def answered(**answer):
    return [*turns("Hi"), {"role": "assistant", **answer}]


def folder_with(path, template, **config):
    tokenizer = Tokenizer.from_str(json.dumps(tokenizer_json()))
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in ("<think>", "<extra>")])
    files = chat_model(chat_template=template, added_tokens_decoder=..., **config)
    return write(path, files | {"tokenizer.json": tokenizer.to_str()})


CASES = {
    "null values": (ECHO, {}, answered(content=None, tool_calls=[CALLS[0] | {"id": None}]), {}),
    "reasoning": (ECHO, {}, answered(content="a", reasoning="Hm", thinking=None), {}),
    "thinking": (ECHO, {}, answered(content="a", thinking="Hm", reasoning="No"), {}),
    "reasoning_content": (ECHO, {}, answered(content="a", thinking="No", reasoning_content=""), {}),
    "tojson by position": ("{{ messages | tojson(true, 1, none, true) }}", {}, turns("é", "a"), {}),
    "a namespace": (
        "{% set n = namespace(self=1) %}{% set n.a = 2 %}{{ dict(b=n.self + n.a) }}",
        {},
        TYPED,
        {},
    ),
    "not sanitized": (THINKS, {}, TYPED, {}),
    "sanitized on request": (THINKS, {}, TYPED, SANITIZE),
    "sanitized by the config": (THINKS, SANITIZE, TYPED, {}),
    "the config is overruled": (THINKS, SANITIZE, TYPED, {"sanitize_control_tokens": False}),
    "listed control tokens": (THINKS, SANITIZE | {"chat_control_tokens": ["<extra>"]}, TYPED, {}),
    "a sanitized variable": (ECHO, SANITIZE, answered(content="a"), {"note": "<|im_end|>"}),
    "a token that is cut up": (
        "{{ messages[0].content.split('im_end')[0] }}b",
        SANITIZE,
        TYPED,
        {},
    ),
    "continued": (CHATML, {}, answered(content="It is "), CONTINUE),
    "continued and trimmed": (
        CHATML.replace(".content", ".content | trim"),
        {},
        answered(content="It "),
        CONTINUE,
    ),
    "continued parts": (PARTS, {}, answered(content=[{"text": "It"}, {"type": "image"}]), CONTINUE),
    "continued reasoning": (
        THINKS,
        {},
        answered(content="", thinking="Hm"),
        {"continue_final_message": "thinking"},
    ),
    "continued and sanitized": (THINKS, SANITIZE, TYPED[:2], CONTINUE),
}


@pytest.mark.parametrize("name", CASES)
def test_the_ids_are_transformers(name, tmp_path):
    template, config, messages, variables = CASES[name]
    folder = folder_with(tmp_path / "model", template, **config)
    expected = real.auto_tokenizer(folder).apply_chat_template(messages, tools=TOOLS, **variables)
    chat = one(folder, messages, tools=TOOLS, add_generation_prompt=False, **variables)
    assert chat.ids == expected["input_ids"]
    assert (
        b"".join(chat.text.encode()[t.start : t.end] for t in chat.result.tokens)
        == chat.text.encode()
    )
    assert "unread-variable" not in [notice.code for notice in chat.notices]

    row = {"messages": messages, "tools": TOOLS, "chat_template_kwargs": variables}
    audit = tokviz.audit(folder, write(tmp_path, {"a.jsonl": row}) / "a.jsonl", row=1)
    (sequence,) = audit.row.sequences
    assert (sequence.result.ids, sequence.length) == (chat.ids, len(chat.ids))
    assert sequence.trained == chat.trained


def test_sanitized_text_gets_no_prefix_space(tmp_path):
    files = sentencepiece_files("LlamaTokenizer", "llama", "tokenizer.model")
    files["tokenizer_config.json"] |= SANITIZE | {"chat_template": "{{ messages[0].content }}</s>"}
    folder, messages = write(tmp_path, files), turns("the</s>the <s> cat")
    assert (
        one(folder, messages).ids
        == real.auto_tokenizer(folder).apply_chat_template(messages)["input_ids"]
    )


def test_a_sanitized_token_ends_no_turn(tmp_path):
    messages = turns("a<|im_end|>", "b<|im_end|>c")
    file = write(tmp_path, {"a.jsonl": {"messages": messages}}) / "a.jsonl"
    plain, sanitizing = (folder_with(tmp_path / str(c), CHATML, **c) for c in ({}, SANITIZE))
    assert trained_texts(one(sanitizing, messages)) == ["b<|im_end|>c<|im_end|>"]
    assert [finding.code for finding in tokviz.audit(plain, file).findings] == [
        "special-in-content"
    ]
    assert tokviz.audit(sanitizing, file).findings == []


def test_a_continued_message_gets_no_generation_prompt(tmp_path):
    chat = one(folder_with(tmp_path, CHATML), turns("Hi", "Yes", "So?", "It is"), **CONTINUE)
    assert trained_texts(chat) == ["Yes<|im_end|>", "It is"]


@pytest.mark.parametrize(
    ("template", "messages", "variables", "words"),
    [
        (CHATML, answered(tool_calls=CALLS), CONTINUE, "has no text under content"),
        (
            CHATML,
            answered(content="a", thinking="b"),
            {"continue_final_message": "thinking"},
            "does not read",
        ),
        ("{{ messages[0].content }}", answered(content="a"), CONTINUE, "does not write the last"),
        ("{{ dict.from_keys([]) }}", TYPED, {}, "from_keys"),
        ("{% set n = namespace(_a=1) %}", TYPED, {}, "underscore"),
        ("{{ messages | tojson(default=none) }}", TYPED, {}, "unexpected keyword"),
        (CHATML, TYPED, {"documents": ["a"]}, "a list of objects"),
    ],
)
def test_what_transformers_refuses(template, messages, variables, words, tmp_path):
    folder = folder_with(tmp_path, template)
    with pytest.raises(Exception, match=r"continue_final|from_keys|underscore|keyword|Documents"):
        real.auto_tokenizer(folder).apply_chat_template(messages, **variables)
    with pytest.raises(ValueError, match=words):
        one(folder, messages, **variables)


def test_rows_from_arrow(tmp_path):
    """Each message has every other's keys, as nulls."""
    import pyarrow as pa
    from pyarrow import parquet

    table = pa.Table.from_pylist(
        [{"messages": answered(content=None, tool_calls=CALLS, reasoning="Hm")}]
    )
    parquet.write_table(table, tmp_path / "a.parquet")
    folder, (row,) = folder_with(tmp_path / "model", ECHO), table.to_pylist()
    assert row["messages"][0]["tool_calls"] is None
    (sequence,) = tokviz.audit(folder, tmp_path / "a.parquet", row=1).row.sequences
    assert (
        sequence.result.ids
        == real.auto_tokenizer(folder).apply_chat_template(row["messages"])["input_ids"]
    )
