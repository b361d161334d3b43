"""What counts as content, which names are variables, and what a conversation's object sets."""

import json

import pytest

from tests import real
from tests.analysis.audit import published
from tests.analysis.chat.test_chat import TOOLS, model, one, trained_texts, turns
from tests.folders import write
from tokviz.analysis.chat.source import read_here
from tokviz.runtime.resources import DEMOS

ARGUMENTS = {"a": 12, "name": 'x"y'}
AS_JSON = json.dumps(ARGUMENTS)


def exchange(name="add", arguments=ARGUMENTS, result="Sum"):
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    answer = {"role": "assistant", "content": "", "reasoning_content": "Hm", "tool_calls": [call]}
    return [*turns("Hi"), answer, {"role": "tool", "content": result}]


def content_of(folder, messages, **options):
    result = one(folder, messages, **options)
    assert result.to_dict()["content"] == result.is_content.tolist()
    return trained_texts(result, result.to_dict()["content"])


@pytest.mark.parametrize(
    ("call", "messages", "expected"),
    [
        ("{{ c.name }}</s>{{ c.arguments | tojson }}", exchange(), ["add", AS_JSON, "Sum"]),
        ("{{ c.name }}</s>{{ c.arguments }}", exchange(arguments=AS_JSON), ["add", AS_JSON, "Sum"]),
        ("<|call|>{{ c.name }}", exchange("call", {}), ["call", "Sum"]),
        (
            "{{ c.name }}{% for k, v in c.arguments.items() %}</s>{{ k }}</s>{{ v }}{% endfor %}",
            exchange(),
            ["add", "a", "12", "name", 'x"y', "Sum"],
        ),
        ("add a 12 name", exchange(), ["Sum"]),
        ("{{ c.name }}", exchange(arguments={}, result={"sum": 3}), ["add", "{'sum': 3}"]),
    ],
    ids=["JSON", "a string", "named as a tag", "one by one", "dropped", "a result that is no text"],
)
def test_reasoning_calls_and_results_are_content(call, messages, expected, tmp_path):
    template = (
        "{{ tools | tojson }}{% for m in messages %}<|start|>{{ m.reasoning_content }}</s>"
        "{{ m.content }}{% for c in m.tool_calls | map(attribute='function') %}"
        f"[CALL]{call}{{% endfor %}}<|end|>{{% endfor %}}"
    )
    found = content_of(model(tmp_path, template), messages, tools=TOOLS)
    assert found == ["Hi", "Hm", *expected]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "offered"),
    [
        ("gemma3", set()),
        ("gptoss", {"model_identity", "reasoning_effort", "builtin_tools"}),
        ("llama3_1", {"custom_tools", "tools_in_user_message", "date_string", "builtin_tools"}),
    ],
)
def test_a_published_templates_own_names(name, offered):
    source = read_here((published.folder() / f"{name}.jinja").read_text())
    assert source.own_names
    assert {*source.variables} - {*source.own_names, "bos_token"} == offered


def test_a_name_that_is_read_before_it_is_set_is_not_the_templates_own():
    template = (
        "{% set a = a or 1 %}{% if b is not defined %}{% set b = 2 %}{% endif %}"
        "{% if a %}{% set c = 3 %}{% macro d() %}{% endmacro %}{% endif %}{{ c }}{{ d() }}"
    )
    assert read_here(template).own_names == ["c", "d"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [
        {"add_generation_prompt": False},
        {"add_generation_prompt": True, "chat_template_kwargs": {"enable_thinking": True}},
        {"add_generation_prompt": False, "continue_final_message": True},
        {"documents": [{"text": "Paris"}], "chat_template": "{{ documents[0].text }}"},
    ],
    ids="+".join,
)
def test_the_keys_of_a_file_are_those_of_apply_chat_template(keys, run, tmp_path):
    messages, native = turns("Hi", "Hello"), real.auto_tokenizer(DEMOS / "instruct")
    file = write(tmp_path, {"a.json": {"messages": messages, **keys}}) / "a.json"
    arguments = {**keys, **keys.get("chat_template_kwargs", {})}
    expected = native.apply_chat_template(messages, tokenize=False, **arguments)
    words = "chat", "demo:instruct", "--json", "--messages", file
    assert run(*words)[1]["results"][0]["text"] == expected
    closed = native.apply_chat_template(
        messages, tokenize=False, **arguments | {"add_generation_prompt": False}
    )
    assert run(*words, "--no-generation-prompt")[1]["results"][0]["text"] == closed
