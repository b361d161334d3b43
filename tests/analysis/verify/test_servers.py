"""`verify` against the real llama-server and Ollama, and a mock of vLLM.

One thing is spoilt at a time. Where the remedy is a flag or a line, it is then followed.
"""

import json
import re
import shlex
from contextlib import contextmanager

import pytest
import urllib3
from tokenizers import normalizers

import tokviz
from tests import folders, gguf_files, real, scale, served_model, servers
from tests.analysis.verify.outcomes import check, failures, statuses
from tests.served_model import BOS, DONE, PAD, TEMPLATE, TURN, with_template
from tests.vllm_mock import vllm
from tokviz.analysis.diff import search
from tokviz.formats.engines.program import RefusalError
from tokviz.runtime.resources import DEMOS

pytestmark = pytest.mark.slow

OF_A_TARGET = ["loads", "vocabulary", "ids", "chat", "stop"]
THINKING = TEMPLATE + "{% if enable_thinking is not defined or enable_thinking %}Hm{% endif %}"


def served(folder, file, *flags, ignore=(), **options):
    with servers.llama_server(file, *flags) as address:
        return tokviz.verify(folder, address, ignore=["folder", *ignore], **options)


def flags_in(remedy):
    return shlex.split(re.search(r"--override-kv \S+?(?=,? |\.? |\.$)", remedy)[0])


def rows(path, *texts):
    chats = (
        [{"role": "user", "content": t}, {"role": "assistant", "content": "Ok"}] for t in texts
    )
    path.write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
    return path


def test_a_sound_server_passes(folder, run, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKVIZ_API_KEY", "sk-secret")
    data, outputs = (
        rows(tmp_path / "a.jsonl", "One", "Two"),
        [tmp_path / "a.html", tmp_path / "a.md"],
    )
    with servers.llama_server(served_model.convert(folder), "--api-key", "sk-secret") as address:
        words = ["--data", data, "--json", "--html", outputs[0], "--markdown", outputs[1]]
        status, result = run("verify", folder, "--against", address, *words)
    assert (status, result["passed"], result["version"]) == (0, True, 1)
    assert [(c["name"], c["target"], c["status"], c["basis"]) for c in result["checks"]] == [
        *((name, None, "passed", "predicted") for name in ("folder", "data")),
        *((name, address, "passed", "ran") for name in OF_A_TARGET),
    ]
    assert "with tools. So do your 2." in result["checks"][-2]["summary"]
    for text in (json.dumps(result), *(file.read_text() for file in outputs)):
        assert "sk-secret" not in text
        assert address in text


SPOILT = {
    "eos": ({"eos_token_id": PAD}, {"stop": ["does-not-stop"]}),
    "eos is a word": ({"eos_token_id": 300, "eot_token_id": DONE}, {"stop": ["stops-early"]}),
    "no bos": ({"add_bos_token": False}, {"ids": ["added-around"]}),
    "another bos": ({"bos_token_id": PAD}, {"ids": ["added-around"], "chat": ["chat-ids"]}),
    "pre-tokenizer": ({"pre": "llama3"}, {"ids": ["pre-tokenizer"], "chat": ["chat-ids"]}),
    "type": (
        {"types": {"<|turn|>": gguf_files.NORMAL}},
        {"ids": ["token-not-matched"], "chat": ["chat-ids"]},
    ),
    "template": (
        with_template(TEMPLATE.replace("<|done|>\n", "<|done|>")),
        {"chat": ["other-template"]},
    ),
    "tools": (with_template(TEMPLATE.replace("tools\n", "tools ")), {"chat": ["tool-chat"]}),
    "no template": (with_template(None), {"chat": ["other-template"]}),
}


@pytest.mark.parametrize("spoilt", SPOILT)
@pytest.mark.usefixtures("fewer_probes")
def test_each_spoilt_key_fails_its_check_as_the_file_predicts(spoilt, folder):
    changes, due = SPOILT[spoilt]
    file = served_model.convert(folder, "spoilt", **changes)
    result = served(folder, file)
    assert failures(result) == due
    assert "does not tell" not in check(result, "stop").summary
    predicted = failures(tokviz.verify(folder, file, ignore="folder"))
    assert predicted == ({"chat": ["no-template"]} if spoilt == "no template" else due)
    first = check(result, next(iter(due)))
    assert first.witness is not None or first.conversation
    if "--override-kv" in first.remedy:
        assert failures(served(folder, file, *flags_in(first.remedy))) == {}


@pytest.mark.parametrize(
    ("flags", "due"),
    [
        (["--ignore-eos"], {"stop": ["ignores-eos"]}),
        (["--reverse-prompt", " the"], {"stop": ["stop-string"]}),
        (["--override-kv", "tokenizer.ggml.eot_token_id=int:278"], {"stop": ["stops-early"]}),
        (["--chat-template", "chatml"], {"chat": ["other-template"]}),
        (["--override-kv", f"tokenizer.ggml.eos_token_id=int:{TURN}"], {"stop": ["does-not-stop"]}),
    ],
)
def test_a_flag_spoils_a_sound_file(flags, due, folder):
    assert failures(served(folder, served_model.convert(folder), *flags, ignore=["ids"])) == due


def test_a_template_that_differs_only_with_a_variable(folder):
    file = served_model.convert(folder, "rare", **with_template(TEMPLATE + "{{ 'x' if rare }}"))
    assert check(served(folder, file, ignore=["ids"]), "chat").conversation.variables == {
        "rare": True
    }


def test_a_bos_that_only_the_server_adds_to_a_chat(tmp_path):
    folder = served_model.write(
        tmp_path / "model", template=TEMPLATE.replace("{{ bos_token }}", "")
    )
    found = check(served(folder, served_model.convert(folder), ignore=["ids"]), "chat").to_dict()
    assert found["code"] == "chat-bos"
    assert found["target_ids"] == [BOS, *found["model_ids"]]
    file = served_model.convert(folder)
    assert served(file, file, ignore=["ids"]).passed  # As the model, a GGUF file has that BOS too.


def test_a_variable_that_the_server_sets_is_named(tmp_path):
    folder = served_model.write(tmp_path / "model", template=THINKING)
    flags = "--chat-template-kwargs", '{"enable_thinking": false}'
    found = check(served(folder, served_model.convert(folder), *flags, ignore=["ids"]), "chat")
    assert "as if enable_thinking were false" in found.summary


def test_a_date_is_a_notice_and_no_mismatch(tmp_path):
    dated = TEMPLATE + "{{ date_string | default('26 Jul 2024') }}"
    folder = served_model.write(tmp_path / "model", template=dated)
    result = served(folder, served_model.convert(folder), ignore=["ids"])
    assert (result.passed, [n.code for n in result.notices]) == (True, ["template-depends-on-date"])
    fixed = served_model.convert(folder, "fixed", **with_template(TEMPLATE + "26 Jul 2020"))
    assert failures(served(folder, fixed, ignore=["ids"])) == {"chat": ["other-template"]}


def test_another_vocabulary(folder):
    fields = gguf_files.read(served_model.convert(folder))
    fields["tokens"][400:402] = fields["tokens"][401:399:-1]
    file = gguf_files.write(folder.with_name("swapped.gguf"), runs=True, **fields)
    result = served(folder, file)
    assert {"vocabulary", "ids"} <= failures(result).keys()
    assert re.match("Id 400 is .* In all 2 ids differ", check(result, "vocabulary").summary)


def test_llama_cpps_own_behaviour_fails_apart_and_hides_no_fault(tmp_path):
    folder = served_model.write(tmp_path / "model", normalizer=normalizers.NFC())
    faithful, data = (
        served_model.convert(folder),
        rows(tmp_path / "a.jsonl", "é", "Cafe\u0301", "a"),
    )
    result = served(folder, faithful, data=data)
    assert {name: {*codes} for name, codes in failures(result).items()} == {
        "ids": {"llama-cpp-ids"},
        "chat": {"llama-cpp-chat"},
    }
    assert "The normalizers differ" in check(result, "ids").summary
    assert "no fault of the conversion" in check(result, "ids").summary
    assert "Of your 3 conversations, 1 differ" in check(result, "chat").summary
    assert check(result, "chat").conversation.messages == [{"role": "user", "content": "e\u0301"}]

    accepted = ["llama-cpp-ids", "chat"]
    result = served(folder, faithful, ignore=accepted)
    assert (result.passed, "llama-cpp-ids" in check(result, "ids").summary) == (True, True)
    merges = gguf_files.read(faithful)["merges"][:-1]
    spoilt = served_model.convert(folder, "spoilt", merges=merges)
    assert "ids" in failures(served(folder, spoilt, ignore=accepted))
    if scale.THOROUGH:
        assert "ids" in failures(tokviz.verify(folder, spoilt, ignore=accepted))


def test_the_demo_chats_and_stops_alike_and_no_conversion_has_its_regex(tmp_path):
    file = gguf_files.convert(DEMOS / "instruct", tmp_path / "demo.gguf", runs=True)
    result = served("demo:instruct", file)
    assert {*failures(result)["ids"]} == {"llama-cpp-ids"}
    assert [*failures(result)] == ["ids"]
    assert [notice.code for notice in result.notices] == ["stops-inside-a-call"]


def test_smollm2_differs_only_where_transformers_5_drops_its_rule_for_digits(tmp_path):
    folder = real.abridged("smollm2")
    file = gguf_files.convert(folder, tmp_path / "smol.gguf", "smollm", padding=0, runs=True)
    result = served(folder, file)
    assert failures(result) == {"ids": ["llama-cpp-ids"]}
    found = check(result, "ids").to_dict()
    assert found["model_ids"] == real.auto_tokenizer(folder)(found["witness"])["input_ids"]
    assert "from which transformers 5 departs" in found["summary"]
    if scale.THOROUGH:
        assert failures(served(folder, file, *flags_in(found["remedy"]))) == {}


@pytest.mark.thorough
def test_mistral_differs_only_by_llama_cpps_leading_space(tmp_path):
    files = {"tokenizer.model": real.path("mistral").read_bytes()}
    config = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, "legacy": False}
    folder = folders.write(tmp_path / "mistral", files | {"tokenizer_config.json": config})
    result = served(folder, served_model.convert(folder))
    assert {name: {*codes} for name, codes in failures(result).items()} == {
        "ids": {"llama-cpp-ids"}
    }


@pytest.fixture(scope="module")
def create(tmp_path_factory):
    with servers.ollama(tmp_path_factory.mktemp("ollama")) as (_, create):
        yield create


def test_ollama_without_a_template_passes_with_the_lines_of_the_remedies(folder, create):
    source = f"FROM {served_model.convert(folder, 'bare', eos_token_id=PAD)}"
    result = tokviz.verify(folder, create("bare", source), ignore="folder")
    assert failures(result) == {"chat": ["no-template"], "stop": ["does-not-stop"]}
    assert statuses(result)["ids"] == ("not_checked", None)
    lines = [check(result, name).remedy.rpartition(": ")[2] for name in ("chat", "stop")]
    mended = create("mended", source, *lines)
    assert failures(tokviz.verify(folder, mended, ignore="folder")) == {"chat": ["tool-chat"]}
    result = tokviz.verify(folder, mended, ignore=["folder", "tool-chat"])
    assert [statuses(result)[name] for name in ("vocabulary", "chat", "stop")] == [
        *[("passed", "ran")] * 2,
        ("passed", "predicted"),
    ]
    twice = lines[0].replace('"""', '"""<s>', 1)
    for spoilt, code in (([twice], "chat-bos"), ([lines[0], "SYSTEM Be odd."], "system-prompt")):
        name = create("spoilt", source, lines[1], *spoilt)
        assert failures(tokviz.verify(folder, name, ignore=["folder", "tool-chat"])) == {
            "chat": [code]
        }


def test_ollama_cannot_load_an_unknown_tokenizer(folder, create):
    file = served_model.convert(folder, "unknown", model="newer")
    result = tokviz.verify(folder, create("unknown", f"FROM {file}"), ignore="folder")
    assert failures(result) == {"loads": ["does-not-load"]}


def test_an_ollama_that_hides_its_prompts_is_not_checked(folder, create):
    address, _, model = create("hidden", f"FROM {served_model.convert(folder)}").partition("#")

    def without_the_field(path, body):
        body = body and {key: value for key, value in body.items() if key != "_debug_render_only"}
        answer = urllib3.request("POST" if body else "GET", address + path, json=body, timeout=60)
        return answer.status, answer.data

    with servers.mock(without_the_field) as (older, requests):
        result = tokviz.verify(folder, f"{older}#{model}", ignore="folder")
    assert statuses(result)["chat"] == ("not_checked", None)
    assert [body["options"] for _, _, body in requests if "options" in (body or ())] == [
        {"num_predict": 1}
    ]


def _swapped(files):
    tokenizer = json.loads(files["tokenizer.json"])
    ids = tokenizer["model"]["vocab"]
    ids["a"], ids["b"] = ids["b"], ids["a"]
    return {"tokenizer.json": tokenizer}


@pytest.mark.parametrize(
    ("spoil", "options", "due"),
    [
        (lambda _: {}, {}, {}),
        (lambda _: served_model.files(THINKING, eos_token="<s>"), {}, {"stop": ["does-not-stop"]}),
        (lambda _: {}, {"template": folders.CHATML}, {"chat": ["other-rendering"]}),
        (lambda _: {}, {"defaults": {"enable_thinking": False}}, {"chat": ["variable-set"]}),
        (_swapped, {}, {"vocabulary": ["other-piece"], "ids": ["other-ids"], "chat": ["chat-ids"]}),
    ],
)
def test_vllm(spoil, options, due, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_ENGINE_SECONDS", scale.scaled(0.3, 20))
    files = served_model.files(THINKING)
    model = folders.write(tmp_path / "model", files)
    with vllm(folders.write(tmp_path / "served", files | spoil(files)), **options) as (
        address,
        asked,
    ):
        result = tokviz.verify(model, address, ignore="folder")
    assert failures(result) == due
    assert {statuses(result)[name][1] for name in OF_A_TARGET} == {"ran"}
    assert sum(body["max_tokens"] for _, _, body in asked if body and "max_tokens" in body) <= 4


def test_a_server_too_slow_for_the_probes_is_still_asked_for_each_piece(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_ENGINE_SECONDS", -1)
    files = served_model.files()
    tokenizer = json.loads(files["tokenizer.json"])
    tokenizer["model"]["merges"].pop()
    spoilt = folders.write(tmp_path / "served", files | {"tokenizer.json": tokenizer})
    with vllm(spoilt) as (address, _):
        model = folders.write(tmp_path / "model", files)
        assert [*failures(tokviz.verify(model, address, ignore=["folder", "chat"]))] == ["ids"]


@contextmanager
def _proxy(address, is_caught, answer):
    """Pass each request on to a server, but give the `answer` to those that are caught."""

    def forward(path, body):
        if is_caught(path, body or {}):
            return answer
        real_answer = urllib3.request("POST" if body else "GET", address + path, json=body)
        return real_answer.status, real_answer.data

    with servers.mock(forward) as (proxy, _):
        yield proxy


def _only(name):
    return [other for other in ("folder", *OF_A_TARGET[1:]) if other != name]


def _asks_for_stops(_, body):
    return "ignore_eos" in body


def _sends_a_list(_, body):
    return isinstance(body.get("content"), list)


def test_a_server_that_fails_on_one_request_gives_no_verdict(folder, run):
    requests = [
        ("chat", lambda path, _: path == "/apply-template", [503]),
        ("stop", _asks_for_stops, [500, 503, 200]),
        ("stop", lambda _, body: "logit_bias" in body, [500]),
        ("vocabulary", _sends_a_list, [500, 503]),
    ]
    with servers.llama_server(served_model.convert(folder)) as address:
        for name, is_caught, codes in requests:
            for code in codes:
                with _proxy(address, is_caught, (code, b"<html>")) as proxy:
                    status, said = run(
                        "verify", folder, "--against", proxy, "--json", "--ignore", *_only(name)
                    )
                assert (status, said.count("\n")) == (2, 1), (name, code)
                assert said.startswith(f"tokviz: {proxy}: ")
    assert run("verify", folder, "--against", address)[0] == 2


def test_an_ollama_that_fails_to_count_a_prompt_gives_no_verdict(tmp_path, create, run):
    model = served_model.write(tmp_path / "model", template="{{ messages[-1].content }}")
    address, _, name = create("counts", f"FROM {served_model.convert(model)}").partition("#")

    def asks_for_a_token(_, body):
        return "options" in body and "_debug_render_only" not in body

    with _proxy(address, asks_for_a_token, (500, {"error": "It died"})) as proxy:
        said = run("verify", model, "--against", f"{proxy}#{name}", "--ignore", *_only("chat"))
    assert said[0] == 2
    assert said[1].endswith("it fails: It died. Check its log.\n")


def test_a_token_that_the_server_cannot_write_is_no_failure_of_the_server(folder):
    with servers.llama_server(served_model.convert(folder)) as address:
        server = tokviz.load(address)._handle.program
        for id in (tokviz.load(folder).encode("🦙", specials=False)[0], server.vocab_size):
            with pytest.raises(RefusalError):
                server.stops_on(id)


def test_a_server_that_lacks_a_feature_is_checked_without_it(folder):
    untold = {"generation_settings": {"logit_bias": [], "stop": []}}
    with servers.llama_server(served_model.convert(folder)) as address:
        for name, is_caught, answer, words in (
            *(
                ("stop", _asks_for_stops, a, "not tell")
                for a in [(400, {}), (200, {}), (200, untold)]
            ),
            ("vocabulary", _sends_a_list, (422, {}), "lists no vocabulary"),
        ):
            with _proxy(address, is_caught, answer) as proxy:
                found = check(tokviz.verify(folder, proxy, ignore=_only(name)), name)
            assert (found.status, words in found.summary) == ("passed", True)
