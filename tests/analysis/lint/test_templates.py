"""The rules that try a chat template on conversations. transformers confirms what they find."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

import tokviz
from tests import gguf_files, real
from tests.analysis.lint import confirming
from tests.analysis.lint.test_folder import model, stops
from tests.folders import CHATML, write
from tests.scale import thorough

CODES = {
    *["chat-template-fails", "template-crashes", "template-drops-content", "template-leaks-repr"],
    *["turn-not-closed", "marker-not-token", "template-depends-on-date", "no-chat-template"],
}
SOUND = """\
{% if tools %}<|im_start|>system
{{ tools | tojson }}<|im_end|>
{% endif %}
{% for m in messages %}
<|im_start|>{{ m.role }}
{% if m.content is string %}{{ m.content }}{% else %}
{% for part in m.content or [] if part.type == 'text' %}{{ part.text }}{% endfor %}
{% endif %}
{% for call in m.tool_calls %}
<tool_call>{{ call.function.name }} {{ call.function.arguments | tojson }}</tool_call>
{% endfor %}
<|im_end|>
{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
LOOP, END, TEXT = "{% for m in messages %}", "\n<|im_end|>", "{% if m.content is string %}"
REFUSE = "{{ raise_exception('No') }}"
NEEDS_SYSTEM = f"{{% if messages[0].role != 'system' %}}{REFUSE}{{% endif %}}{SOUND}"


def sound_but(old, new):
    assert SOUND.count(old) == 1
    return SOUND.replace(old, new)


def found(name):
    return [finding for finding in tokviz.lint(name).findings if finding.code in CODES]


def roles(finding):
    messages = finding.conversation.messages
    return "".join("c" * len(m.get("tool_calls", [])) or m["role"][0] for m in messages)


CRASH, DROP, LEAK, OPEN = (
    "template-crashes",
    "template-drops-content",
    "template-leaks-repr",
    "turn-not-closed",
)
# Each fault with its code, its severity and the roles of its conversation, with `c` for each call.
FAULTY = {
    "content is added to a text": (
        sound_but(TEXT, "{% if m.tool_calls %}{{ ' ' + m.content }}{% elif m.content is string %}"),
        [(CRASH, "error", "uc")],
    ),
    "arguments must be a string": (
        sound_but("call.function.arguments | tojson", "'' + call.function.arguments"),
        [(CRASH, "error", "uc")],
    ),
    "arguments must be an object": (
        sound_but("arguments | tojson", "arguments.items() | list | tojson"),
        [(CRASH, "warning", "uc")],
    ),
    "tools must be given": (
        sound_but("{% if tools %}", "{% if tools | length %}"),
        [(CRASH, "error", "u")],
    ),
    "a second call": (
        sound_but("in m.tool_calls", "in (m.tool_calls or [])[:1]"),
        [(DROP, "error", "ucc")],
    ),
    "every call": (sound_but("in m.tool_calls", "in []"), [(DROP, "error", "uc")]),
    "a call's name": (sound_but("{{ call.function.name }}", ""), [(DROP, "error", "uc")]),
    "results": (
        sound_but(LOOP, "{% for m in messages if m.role != 'tool' %}"),
        [(DROP, "error", "uct")],
    ),
    "the system message": (
        sound_but(LOOP, "{% for m in messages if m.role != 'system' %}"),
        [(DROP, "error", "su")],
    ),
    "a system message that it never names": (
        CHATML.replace("in messages", "in messages if message.role in ['user', 'assistant']"),
        [(DROP, "warning", "su")],
    ),
    "old turns": (sound_but(LOOP, "{% for m in messages[-6:] %}"), [(DROP, "error", "uauauau")]),
    "a second part": (
        sound_but("m.content or []", "(m.content or [])[:1]"),
        [(DROP, "error", "u")],
    ),
    "all parts": (
        CHATML.replace("message.content", "message.content if message.content is string"),
        [(DROP, "warning", "u")],
    ),
    "text beside a call": (
        sound_but(TEXT, "{% if m.tool_calls %}{% elif m.content is string %}"),
        [(DROP, "warning", "uc")],
    ),
    "tools, beside a system message": (
        sound_but("{% if tools %}", "{% if tools and messages[0].role != 'system' %}"),
        [(DROP, "warning", "su")],
    ),
    "a second paragraph": (
        sound_but("{{ m.content }}", "{{ m.content.split('\\n')[0] }}"),
        [(DROP, "error", "u")],
    ),
    "a guard that quotes the last two turns": (
        "{{ messages[-2:] | map(attribute='content') | join }}" + " Is it safe?" * 4,
        [(DROP, "warning", "uau"), (DROP, "warning", "ssu")],
    ),
    "no Jinja at all": ("<|im_start|>{prompt}", [(DROP, "error", "u")]),
    "arguments as Python": (sound_but("arguments | tojson", "arguments"), [(LEAK, "error", "uc")]),
    "tools as Python": (sound_but("tools | tojson", "tools"), [(LEAK, "warning", "u")]),
    "None": (
        sound_but(
            TEXT, "{% if m.tool_calls %}{{ m.get('content') }}{% elif m.content is string %}"
        ),
        [(LEAK, "error", "uc")],
    ),
    "a method": (sound_but("{{ m.role }}", "{{ m.role }}{{ m.items }}"), [(LEAK, "error", "u")]),
    "an open call": (
        sound_but(END, "\n{{ '' if m.tool_calls else '<|im_end|>' }}"),
        [(OPEN, "error", "uc")],
    ),
    "an open last answer": (
        sound_but(END, "\n{{ '<|im_end|>' if add_generation_prompt or not loop.last }}"),
        [(OPEN, "error", "ua")],
    ),
    "all answers open": (
        CHATML.replace("<|im_end|>", "{{ '<|im_end|>' if message.role != 'assistant' }}"),
        [(OPEN, "error", "ua")],
    ),
    "no turn has an end": (CHATML.replace("<|im_end|>", ""), [(OPEN, "error", "uau")]),
    "a marker": (CHATML.replace("im_start", "start"), [("marker-not-token", "warning", "u")]),
    "the date": ("{{ strftime_now('%A') }}" + SOUND, [("template-depends-on-date", "info", "u")]),
    "the hour": (
        "{{ strftime_now('%H') }}" + SOUND,
        [("template-depends-on-date", "warning", "u")],
    ),
    "bad syntax": ("{% if %}", [("chat-template-fails", "error", "u")]),
    "it refuses every chat": (REFUSE, [("chat-template-fails", "warning", "u")]),
}
NOT_AT_FAULT = {
    "sound": SOUND,
    "no tools and no parts": CHATML.replace("message.content", "'' + message.content"),
    "it refuses a system message": sound_but(
        LOOP, f"{LOOP}{{% if m.role == 'system' %}}{REFUSE}{{% endif %}}"
    ),
    "it refuses parallel calls": sound_but(
        LOOP, f"{LOOP}{{% if m.tool_calls | length > 1 %}}{REFUSE}{{% endif %}}"
    ),
    "it demands a system message": NEEDS_SYSTEM,
    "a call has its own end": sound_but(
        END, "\n{{ '<|endoftext|>' if m.tool_calls else '<|im_end|>' }}"
    ),
    "an end that is no stop token": sound_but(
        END, "\n{{ '<wait>' if m.tool_calls else '<|im_end|>' }}"
    ),
    "a call's id stands for its name": sound_but("call.function.name", "call.id"),
    "a tag that looks like Python's": sound_but("<tool_call>", '<function name="call">'),
    "None and a dict in its own words": "Say None, or {'a': 1}. " + SOUND,
    "a date that it never writes": "{% set day = strftime_now('%d') %}" + SOUND,
    "it changes the case": sound_but("{{ m.content }}", "{{ m.content | upper }}"),
    "it escapes": sound_but("arguments | tojson", "arguments | tojson(true)"),
}


@pytest.fixture(scope="module")
def findings_of(tmp_path_factory):
    """Return a function that lints a template in a sound folder, once."""

    @cache
    def lint(template):
        return found(write(tmp_path_factory.mktemp("model"), model(chat_template=template)))

    return lint


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault(name, findings_of):
    template, expected = FAULTY[name]
    assert [(f.code, f.severity, roles(f)) for f in findings_of(template)] == expected


@pytest.mark.slow
def test_transformers_shows_each_fault(findings_of, tmp_path):
    native = real.auto_tokenizer(write(tmp_path, model()))
    for name, (template, _) in FAULTY.items():
        findings = [finding.to_dict() for finding in findings_of(template)]
        assert findings
        for finding in findings:
            assert confirming.is_confirmed(native, finding, chat_template=template), name
            assert not confirming.is_confirmed(native, finding, chat_template=SOUND), name


@pytest.mark.parametrize("name", NOT_AT_FAULT)
def test_no_fault(name, tmp_path):
    assert found(write(tmp_path, model(chat_template=NOT_AT_FAULT[name]))) == []


def published(name):
    package = Path(find_spec("trl").origin).parent
    return (package / "chat_templates" / f"{name}.jinja").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["qwen2_5", "gemma3", "llama3", "phi3_5"])
def test_a_sound_published_template(name, tmp_path):
    findings = found(write(tmp_path, model(chat_template=published(name))))
    # Their markers are not in this vocabulary.
    assert {(f.code, f.severity) for f in findings} <= {("marker-not-token", "warning")}


@pytest.mark.slow
def test_a_turn_that_stays_open_over_its_results(tmp_path):
    """Gemma 4 writes a call, its result, the text beside the call and the answer in one turn."""
    findings = found(write(tmp_path, model(chat_template=published("gemma4"))))
    assert findings
    assert OPEN not in [finding.code for finding in findings]


@pytest.mark.slow
def test_gpt_oss(tmp_path):
    from transformers.utils.chat_template_utils import render_jinja_template

    template = published("gptoss")
    findings = found(write(tmp_path, model(chat_template=template)))
    assert [(f.code, roles(f)) for f in findings if f.severity == "error"] == [(DROP, "ucc")]
    crash = next(finding for finding in findings if finding.code == CRASH)
    messages = crash.conversation.messages
    assert (roles(crash), messages[1]["content"]) == ("uc", None)
    assert "transformers 4.57" in crash.message
    # transformers 4.57 hands the messages to this function as they are.
    with pytest.raises(TypeError, match="NoneType"):
        render_jinja_template([messages], chat_template=template)


def test_the_result_says_what_was_tried(tmp_path):
    def tried(template):
        (coverage,) = tokviz.lint(write(tmp_path, model(chat_template=template))).chat_templates
        return coverage

    plain, strict = tried(CHATML), tried(NOT_AT_FAULT["it refuses parallel calls"])
    assert (plain.not_tried, plain.refused) == (["tools", "content parts"], 0)
    assert strict.not_tried == []
    assert strict.conversations - plain.conversations > strict.refused > 0


def test_the_other_chat_rules_fit_their_chat_to_the_template(tmp_path):
    files = model(stops(0), chat_template=NEEDS_SYSTEM)
    assert "turn-end-not-stop" in [f.code for f in tokviz.lint(write(tmp_path, files)).findings]
    files = model(chat_template=f"{{% if add_generation_prompt %}}{REFUSE}{{% endif %}}{SOUND}")
    assert [notice.code for notice in tokviz.lint(write(tmp_path, files)).notices] == [
        "check-skipped"
    ]


def test_named_templates(tmp_path):
    """The template for tools always gets some, and the default one never does."""
    for_tools = FAULTY["tools must be given"][0].replace("arguments | tojson", "arguments")
    templates = {"default": FAULTY["every call"][0], "tool_use": for_tools, "rag": "{% if %}"}
    listed = [{"name": name, "template": template} for name, template in templates.items()]
    fails, leak = found(write(tmp_path, model(chat_template=listed)))
    assert fails.message.startswith("The chat template “rag”, line 1")
    assert fails.conversation.variables == {"chat_template": "rag"}
    assert leak.message.startswith("The chat template “tool_use” writes a call's arguments")
    assert leak.conversation.tools


def gguf_file(path, start_type=gguf_files.CONTROL, **templates):
    fields = gguf_files.small_bpe()
    fields["tokens"] += ["<|im_start|>", "<|im_end|>"]
    fields["token_type"] += [start_type, gguf_files.CONTROL]
    other = {f"tokenizer.chat_template.{name}": t for name, t in templates.items()}
    other = {key.removesuffix(".default"): template for key, template in other.items()}
    return gguf_files.write(path, other=other, **fields)


def test_a_gguf_file(tmp_path):
    assert found(gguf_file(tmp_path / "sound.gguf", default=SOUND)) == []
    file = gguf_file(tmp_path / "normal.gguf", gguf_files.NORMAL, default=SOUND)
    (finding,) = found(file)
    assert (finding.code, finding.severity) == ("marker-not-token", "error")
    assert len(tokviz.load(file).encode(finding.inspect_text, specials=False)) > 1
    file = gguf_file(tmp_path / "named.gguf", default=CHATML, tool_use=FAULTY["results"][0])
    assert [finding.code for finding in found(file)] == [DROP]
    assert [finding.code for finding in found(gguf_file(tmp_path / "bare.gguf"))] == [
        "no-chat-template"
    ]


def test_a_marker_that_is_matched_only_between_words(tmp_path):
    files = model(added_tokens_decoder=...)
    files["tokenizer.json"]["added_tokens"][1]["single_word"] = True
    (finding,) = found(write(tmp_path, files))
    assert (finding.code, finding.severity) == ("marker-not-token", "error")


def test_only_a_whole_model_can_lack_a_template(tmp_path):
    (finding,) = found(write(tmp_path, model(chat_template=...)))
    assert (finding.code, finding.severity) == ("no-chat-template", "info")
    assert found(tmp_path / "tokenizer.json") == found("demo:bpe") == []


FOREVER = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"


@pytest.mark.parametrize(
    ("template", "code", "words"),
    [
        ("{{ if .System }}{{ .System }}{{ end }}", "chat-template-fails", "a Go template"),
        (CHATML + "{{ 'a' * 10**7 if messages[1] }}", CRASH, "output is larger than the limit"),
        ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "chat-template-fails", "recursion"),
        thorough(FOREVER, "chat-template-fails", "in time"),
        pytest.param(
            f"{SOUND}{{% if messages[-1].role == 'tool' %}}{FOREVER}{{% endif %}}",
            CRASH,
            "in time",
            marks=pytest.mark.slow,
        ),
    ],
    ids=range(5),
)
def test_a_template_that_cannot_be_run(template, code, words, tmp_path, short_time_limit):
    (finding,) = found(write(tmp_path, model(chat_template=template)))
    assert (finding.code, finding.severity) == (code, "error")
    assert words in finding.message + finding.remedy


def test_every_report_shows_the_conversation(run, tmp_path):
    folder = write(tmp_path / "model", model(chat_template=FAULTY["a second call"][0]))
    reports = {kind: tmp_path / f"report.{kind}" for kind in ("html", "markdown")}
    status, terminal = run("lint", folder, *(w for k, f in reports.items() for w in (f"--{k}", f)))
    assert status == 1
    for report in (terminal, *(file.read_text("utf-8") for file in reports.values())):
        assert "call00002" in report
    conversation = run("lint", folder, "--json")[1]["findings"][0]["conversation"]
    assert [*conversation] == ["messages", "tools", "add_generation_prompt", "variables"]
    (tmp_path / "chat.json").write_text(json.dumps(conversation))
    (chat,) = tokviz.chat(folder, messages=tmp_path / "chat.json").results
    assert "Bern" in chat.text
    assert "Oslo" not in chat.text
