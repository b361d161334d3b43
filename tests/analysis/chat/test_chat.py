from itertools import compress

import pytest

from tests import real
from tokviz.analysis.chat.chat_tokens import EXAMPLE, chat
from tokviz.loading.handle import open_spec
from tokviz.loading.names import locate

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
FEATURES = (
    "{% for m in messages %}\n  {% if m.role == 'system' %}{% continue %}{% endif %}\n"
    "{{ bos_token + m.role }}{% generation %}{{ m.content | trim }}{% endgeneration %}"
    "{{ {'é': '<'} | tojson }}{{ strftime_now('%%') }}{{ eos_token }}\n{% endfor %}"
)


@pytest.fixture(scope="module")
def handle():
    return open_spec(locate(f"hf:{SMOLLM2}"))


@pytest.mark.slow
@pytest.mark.parametrize("template", [None, FEATURES], ids=["stored", "features"])
@pytest.mark.parametrize("prompt", [True, False])
def test_it_matches_apply_chat_template(handle, template, prompt):
    messages = [
        {"role": "system", "content": "user"},
        *EXAMPLE,
        {"role": "user", "content": " 🦙\n"},
    ]
    native = real.auto_tokenizer(real.directory(SMOLLM2))
    options = {"chat_template": template, "add_generation_prompt": prompt}
    result = chat(handle, messages, prompt, template)
    assert result.result.text == native.apply_chat_template(messages, tokenize=False, **options)
    assert result.result.ids == native.apply_chat_template(messages, **options)["input_ids"]
    assert result.doubled_bos is None


@pytest.mark.slow
def test_content_is_told_from_overhead_that_looks_the_same(handle):
    result = chat(handle, [{"role": "user", "content": "assistant"}])
    content = [*compress(result.result.tokens, result.is_content)]
    assert b"".join(token.bytes for token in content) == b"assistant"
    assert result.result.text[content[0].start - 5 : content[0].start] == "user\n"


def test_a_doubled_bos():
    assert "adds another" in chat(open_spec(locate("demo:chat")), EXAMPLE).doubled_bos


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
def test_a_bad_template_is_only_an_error(template, message, monkeypatch):
    monkeypatch.setenv("TOKVIZ_TIMEOUT", "8")
    with pytest.raises(ValueError, match=message):
        chat(open_spec(locate("demo:chat")), EXAMPLE, template=template)
