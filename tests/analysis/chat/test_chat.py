import copy
import io
import json
import re
from itertools import compress, groupby

import pytest
from tokenizers import Tokenizer

import tokviz
from tests import real
from tests.analysis.audit import published
from tests.folders import CHATML, chat_model, tokenizer_json, write
from tokviz.analysis.chat.conversation import EXAMPLE

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
FEATURES = (
    "{% for m in messages %}\n  {% if m.role == 'system' %}{% continue %}{% endif %}\n"
    "{{ bos_token + m.role }}{% generation %}{{ m.content | trim }}{% endgeneration %}"
    "{{ {'é': '<'} | tojson }}{{ strftime_now('%%') }}{{ eos_token }}\n{% endfor %}"
)
CONTROL_TOKENS = [
    *["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>", "<start_of_turn>", "<end_of_turn>"],
    *["[INST]", "[/INST]", "</s>", "[CALL]", "[/RESULT]", "<|end|>", "<|return|>", "<|call|>"],
    *["<|start|>", "<|user|>", "<|assistant|>"],
]
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]
CALLS = [{"type": "function", "function": {"name": "add", "arguments": {"b": 1, "a": "é"}}}]


def turns(*texts, first="user"):
    roles = [first, "assistant"] * len(texts)
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


PLAIN = [
    turns("Hi", "Hello"),
    turns("assistant", "assistant", "user", "user", "a", "a"),
    [{"role": "system", "content": "Hello"}, *turns("Hello", " Hello\n", "नमस्ते", "🦙", "And?")],
    turns("Hi", "", "Well?", "Yes"),
]
WITH_TOOLS = [
    *turns("Add them"),
    {"role": "assistant", "content": "", "tool_calls": CALLS},
    {"role": "tool", "content": "2"},
    {"role": "assistant", "content": "One more", "tool_calls": CALLS * 2},
    {"role": "tool", "content": "2"},
    {"role": "assistant", "content": "It is 2"},
]


def model(folder, template, **config):
    tokenizer = Tokenizer.from_str(json.dumps(tokenizer_json()))
    tokenizer.add_special_tokens(CONTROL_TOKENS)
    files = chat_model(chat_template=template, added_tokens_decoder=..., **config)
    return write(folder, files | {"tokenizer.json": tokenizer.to_str()})


def one(tokenizer, messages, **options):
    return tokviz.chat(tokenizer, messages=messages, **options).results[0]


def trained_texts(result, mask=None):
    data, runs = result.text.encode(), []
    pairs = zip(mask or result.trained, result.result.tokens, strict=True)
    for is_trained, run in groupby(pairs, lambda pair: pair[0]):
        tokens = [token for _, token in run]
        runs += [data[tokens[0].start : tokens[-1].end].decode()] if is_trained else []
    return runs


@pytest.mark.slow
@pytest.mark.parametrize("template", [None, FEATURES], ids=["stored", "features"])
@pytest.mark.parametrize("prompt", [True, False])
def test_it_matches_apply_chat_template(template, prompt):
    messages = [{"role": "system", "content": "user"}, *EXAMPLE, *turns(" 🦙\n")]
    native = real.auto_tokenizer(real.directory(SMOLLM2))
    options = {"chat_template": template, "add_generation_prompt": prompt}
    result = one(f"hf:{SMOLLM2}", messages, add_generation_prompt=prompt, template=template)
    assert result.text == native.apply_chat_template(messages, tokenize=False, **options)
    expected = native.apply_chat_template(messages, return_assistant_tokens_mask=True, **options)
    assert result.ids == expected["input_ids"]
    assert result.inferred == (template is None)
    assert result.inferred or result.trained == expected["assistant_masks"]
    assert result.doubled_bos is None


@pytest.mark.parametrize("name", ["gemma3", "llama3", "qwen2_5", "qwen3"])
def test_the_masks_of_published_templates(name, outside_data, tmp_path):
    """The reference is transformers' mask, with the marks that TRL put into each template."""
    plain, marked = (
        model(tmp_path / kind, (outside_data / f"chat-templates/{name}{kind}.jinja").read_text())
        for kind in ("", "_training")
    )
    native = real.auto_tokenizer(marked)
    for messages in [*PLAIN, *[WITH_TOOLS] * name.startswith("qwen")]:
        given = {"tools": TOOLS if messages is WITH_TOOLS else None, "add_generation_prompt": True}
        expected = native.apply_chat_template(messages, return_assistant_tokens_mask=True, **given)
        reference, inferred = (one(folder, messages, **given) for folder in (marked, plain))
        assert reference.ids == expected["input_ids"]
        assert reference.trained == expected["assistant_masks"]
        assert (reference.inferred, inferred.inferred) == (False, True)

        # The marks take in the line end after a turn, and Qwen3's write thinking into every turn.
        def comparable(result):
            texts = (text.removeprefix("<think>\n\n</think>\n\n") for text in trained_texts(result))
            return [text.strip() for text in texts]

        assert comparable(inferred) == comparable(reference)


def test_thinking_that_later_turns_drop(outside_data, tmp_path):
    folder = model(tmp_path, (outside_data / "chat-templates/qwen3.jinja").read_text())
    messages = turns("Hi", "<think>\nOld\n</think>\n\nOne", "More", "<think>\nNew\n</think>\n\nTwo")
    expected = ["One<|im_end|>", "<think>\nNew\n</think>\n\nTwo<|im_end|>"]
    assert trained_texts(one(folder, messages)) == expected
    result = one(folder, turns("Hi", "One"), enable_thinking=False)
    assert trained_texts(result) == ["One<|im_end|>"]
    assert result.text.endswith("assistant\n<think>\n\n</think>\n\n")


def each(user, assistant, tool="", after=""):
    roles = {"user": user, "assistant": assistant, "tool": tool}
    body = "".join(f"{{% if m.role == '{r}' %}}{t}{{% endif %}}" for r, t in roles.items())
    loop = f"{{% for m in messages %}}{body}{{% endfor %}}{after}"
    return loop.replace("@", "{{ m.content }}")


def prompting(text):
    return f"{{% if add_generation_prompt %}}{text}{{% endif %}}"


CALL = "{% for c in m.tool_calls %}[CALL]{{ c.function.name }}{% endfor %}"
LAST_OR_NOT = "{{ '<|call|>' if m.tool_calls else '<|return|>' if loop.last else '<|end|>' }}"
UNSEEN = {
    "no header": (each("[INST] @[/INST]", f" @{CALL}</s>", "@[/RESULT]"), " {}</s>"),
    "plain words": (
        each("User: @\n\n", f"Bot:\n@{CALL}</s>\n", "@\n", prompting("Bot:\n")),
        "{}</s>",
    ),
    "no end token": (each("Q: @\n", "A:\n@\n", "", prompting("A:\n")), "{}"),
    "a prompt that thinks": (
        each("<|user|>@", f"<|assistant|>@{CALL}<|end|>", "@", prompting("<|assistant|><think>")),
        "{}<|end|>",
    ),
    "EOS after all turns": (
        each("<|user|>@<|end|>\n", f"<|assistant|>@{CALL}<|end|>\n", "@")
        + "{{ '<|assistant|>' if add_generation_prompt else '</s>' }}",
        "{}<|end|>",
    ),
    "it examines the content": (
        each("<|user|>@{{ m.content | length }}", f"<|assistant|>@{CALL}<|end|>", "@")
        + prompting("<|assistant|>"),
        "{}<|end|>",
    ),
}


@pytest.mark.parametrize("name", UNSEEN)
def test_the_inferred_mask_of_other_templates(name, tmp_path):
    template, form = UNSEEN[name]
    tokenizer = tokviz.load(model(tmp_path, template))
    for messages in [*PLAIN[:2], *[WITH_TOOLS] * (CALL in template)]:
        answers = [m for m in messages if m["role"] == "assistant"]
        written = [m["content"] + "[CALL]add" * len(m.get("tool_calls", [])) for m in answers]
        for prompt in (False, True):
            result = one(tokenizer, messages, add_generation_prompt=prompt)
            assert trained_texts(result) == [form.format(text) for text in written]


def test_a_turn_with_several_ends(tmp_path):
    answer = f"<|start|>bot:@{CALL}{LAST_OR_NOT}"
    template = each(
        "<|start|>user:@<|end|>", answer, "<|start|>@<|end|>", prompting("<|start|>bot:")
    )
    result = one(model(tmp_path, template), [*turns("Hi", "Yes"), *WITH_TOOLS[:3], WITH_TOOLS[-1]])
    assert trained_texts(result) == ["Yes<|end|>", "[CALL]add<|call|>", "It is 2<|return|>"]


def test_roles_and_content_parts(tmp_path):
    parts = "{% for part in message.content %}{{ part.text or '<image>' }}{% endfor %}"
    folder = model(tmp_path, CHATML.replace("{{ message.content }}", parts))
    content = [{"type": "image"}, {"type": "text", "text": "assistant"}]
    result = one(folder, turns(content, content[1:]))
    assert trained_texts(result, [role == "user" for role in result.roles]) == ["assistant"]
    assert trained_texts(result) == ["assistant<|im_end|>"]
    assert (
        b"".join(t.bytes for t in compress(result.result.tokens, result.is_content))
        == b"assistant" * 2
    )


def test_the_command(run, tmp_path, monkeypatch):
    record = {"Messages": WITH_TOOLS, "tools": TOOLS}
    files = {"a.json": "\ufeff" + json.dumps(record, indent=1).replace("\n", "\r\n")}
    write(tmp_path, files | {"messages.json": WITH_TOOLS, "tools.json": TOOLS})
    words = ["chat", "demo:instruct", "--json", "--set", "enable_thinking=true", "--messages"]
    status, output = run(*words, tmp_path / "a.json", "--html", tmp_path / "out.html")
    (result,) = output["results"]
    assert status == 0
    assert result["text"].startswith("<s><|system|>\nTools: [{")
    assert result["text"].endswith("<|assistant|>\n<think>\n")
    assert [token["id"] for token in result["tokens"]] == result["ids"]
    assert "was inferred" in result["notices"][-1]
    assert run(*words, tmp_path / "messages.json", "--tools", tmp_path / "tools.json")[1] == output
    lines = "\n".join(map(json.dumps, WITH_TOOLS)).encode()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines)))
    assert run(*words, "-", "--tools", tmp_path / "tools.json")[1] == output
    in_python = tokviz.chat(
        "demo:instruct", messages=tmp_path / "a.json", set={"enable_thinking": True}
    )
    assert {"version": 1, **in_python.to_dict()} == output
    assert in_python.to_frame()["trained"].tolist() == result["trained"]
    assert "trained  assistant │" in run(*words[:2], "--messages", tmp_path / "a.json")[1]


def test_a_named_template(tmp_path):
    listed = [{"name": name, "template": name} for name in ("default", "tool_use", "rag")]
    folder = model(tmp_path, listed)
    options = [{}, {"tools": TOOLS}, {"chat_template": "rag"}]
    assert [one(folder, EXAMPLE, **given).text for given in options] == [
        "default",
        "tool_use",
        "rag",
    ]
    with pytest.raises(ValueError, match="no chat template called rga, but only default, tool_use"):
        one(folder, EXAMPLE, chat_template="rga")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[", "not valid JSON"),
        ("[]", "there are no messages"),
        ('{"turns": []}', "expected a list of messages"),
        ('["Hi"]', "message 1 is not an object"),
        ('[{"content": "Hi"}]', "message 1 has no role"),
        ('[{"role": "user"}]', "message 1 has no content"),
        ('{"messages": [{"role": "user", "content": ""}], "tools": [1]}', "the tools are not"),
    ],
)
def test_a_bad_file(text, message, run, tmp_path):
    file = write(tmp_path, {"a.json": text}) / "a.json"
    status, output = run("chat", "demo:chat", "--messages", file)
    assert status == 2
    assert output.startswith(f"tokviz: {file}: {message}")


def test_a_doubled_bos():
    assert "adds another" in one("demo:chat", EXAMPLE).doubled_bos


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ raise_exception('No system role') }}", "refuses these messages: No system role"),
        ("\n{% if %}", "line 2"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.pop() }}", "unsafe"),
        ("{% include 'other' %}", "failed"),
        ("{% for a in range(99999) %}{{ 'a' * 999 }}{% endfor %}", "limit of 2 MB"),
        ("{{ 'a' * 10**10 }}", "out of memory"),
        pytest.param(
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "in time",
            marks=pytest.mark.slow,
        ),
    ],
)
@pytest.mark.usefixtures("short_time_limit")  # For a worker of its own.
def test_a_bad_template_is_only_an_error(template, message, monkeypatch):
    monkeypatch.setenv("TOKVIZ_TIMEOUT", "8")
    with pytest.raises(ValueError, match=message):
        one("demo:chat", EXAMPLE, template=template)


def test_a_variable_that_the_template_does_not_read():
    def codes(**variables):
        return {n.code: n for n in one("demo:instruct", EXAMPLE, **variables).notices}

    assert "unread-variable" not in codes(enable_thinking=True)
    assert "Did you mean enable_thinking?" in codes(enable_thinkng=True)["unread-variable"]


def test_a_second_name_is_never_taken_for_the_input():
    with pytest.raises(ValueError, match="text="):
        tokviz.show("demo:bpe", "demo:pa")
    for function in (tokviz.chat, tokviz.stats):
        with pytest.raises(TypeError, match="keyword"):
            function("demo:bpe", "demo:pa")


def test_markers_that_the_vocabulary_lacks_still_end_a_turn(tmp_path):
    """As in gpt-oss, the last answer, an earlier one and a tool call each end in their own way."""
    template = (
        "{% for m in messages %}<|start|>{{ m.role }}<|message|>{{ m.content }}"
        "{% if m.tool_calls %}<|to|>{{ m.tool_calls[0].function.name }}<|call|>"
        "{% elif loop.last and m.role == 'assistant' %}<|return|>{% else %}<|stop|>{% endif %}"
        "{% endfor %}{% if add_generation_prompt %}<|start|>assistant<|message|>{% endif %}"
    )
    messages = [*turns("Hi", "Hello"), *WITH_TOOLS[:3], {"role": "assistant", "content": "2"}]
    model = write(tmp_path / "m", chat_model(chat_template=template))
    result = one(model, messages)
    trained = tokviz.load(model).decode([*compress(result.ids, result.trained)])
    assert trained == "Hello<|stop|><|to|>add<|call|>2<|return|>"


def test_an_object_decides_on_the_prompt_unless_an_argument_does():
    def is_open(stated, **given):
        record = {"messages": EXAMPLE, "add_generation_prompt": stated}
        return one("demo:instruct", record, **given).text.endswith("<|assistant|>\n")

    assert [is_open(None), is_open(True), is_open(False)] == [True, True, False]
    assert is_open(False, add_generation_prompt=True)
    assert not is_open(True, no_generation_prompt=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gemma4_v5", "gemma4", "deepseekv3", "deepseekv3_v5", "qwen2_5"])
@pytest.mark.parametrize("result", ["Sunny", ""])
def test_the_inferred_mask_of_tool_use_is_that_of_trls_marks(name, result):
    """Gemma 4 writes a call's text after its result. It and DeepSeek go on without a header."""
    native = copy.deepcopy(published.tokenizers(f"{name}_training")[0])
    (row,) = published.conversations(["upoocoa"])
    row["messages"][1]["content"], row["messages"][2]["content"] = "Let me see.", result
    marked = native.apply_chat_template(
        row["messages"], row["tools"], return_assistant_tokens_mask=True
    )
    native.chat_template = re.sub(r"(end)?generation(?= -?%})", r"\1with", native.chat_template)
    native.eos_token = "<｜end▁of▁sentence｜>" if "deepseek" in name else native.eos_token
    (shown,) = tokviz.chat(native, **row, add_generation_prompt=False).results

    def trained(mask):
        return "".join(native.decode([*compress(marked["input_ids"], mask)]).split())

    assert (shown.inferred, shown.ids) == (True, marked["input_ids"])
    assert trained(shown.trained) == trained(marked["assistant_masks"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gemma4", "gemma4_training"])
@pytest.mark.parametrize("left_out", [1, 3])
def test_a_weight_of_0_leaves_out_only_its_own_text_after_a_result(name, left_out):
    native, tokenizer = published.tokenizers(name)
    (row,) = published.conversations(["ucoa"])
    messages = row["messages"]
    messages[1]["content"], messages[3]["content"], messages[left_out]["weight"] = "One.", "Two.", 0
    (shown,) = tokviz.chat(tokenizer, **row, add_generation_prompt=False).results
    trained = native.decode([*compress(shown.ids, shown.trained)])
    assert ("One." in trained, "Two." in trained) == (left_out != 1, left_out != 3)
