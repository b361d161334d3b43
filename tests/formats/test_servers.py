"""A running server is a tokenizer's name."""

import json
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

import tokviz
from tests import gguf_files, real, served_model, servers
from tests.served_model import BOS, MESSAGES
from tests.vllm_mock import vllm
from tokviz.analysis.chat.examples import example
from tokviz.analysis.diff import search
from tokviz.formats.engines.servers.address import Address
from tokviz.loading.names import locate

KEY = "sk-very-secret"
TEXT = "Hello  wörld 🦙<|done|>"
LISTED = {"data": [{"id": "m", "owned_by": "vllm"}]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return served_model.write(tmp_path_factory.mktemp("served") / "model")


@pytest.fixture(scope="module")
def native(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


@pytest.fixture(scope="module")
def llama(folder):
    with servers.llama_server(served_model.convert(folder)) as address:
        yield address


@pytest.fixture(params=["llama-server", "vLLM"])
def server(request, folder):
    if request.param == "llama-server":
        yield request.getfixturevalue("llama")
    else:
        with vllm(folder) as (address, _):
            yield address


@pytest.fixture
def messages(tmp_path):
    (tmp_path / "chat.json").write_text(json.dumps(MESSAGES))
    return tmp_path / "chat.json"


@pytest.mark.slow
@pytest.mark.parametrize("beside", ["nothing", "its model", "another model"])
def test_show_gives_the_servers_ids_and_its_own_pieces(beside, server, folder, native):
    others = {"nothing": [], "its model": [folder], "another model": ["demo:bpe"]}[beside]
    shown = tokviz.show(*others, server, text=TEXT).results[-1]
    due = tokviz.load(folder).inspect(TEXT)
    assert shown.ids == native.encode(TEXT).ids
    assert [(t.start, t.end) for t in shown.tokens] == [(t.start, t.end) for t in due.tokens]
    assert (shown.decoded, shown.losses) == (TEXT, [])
    assert bool(shown.notices) == (beside == "another model")


@pytest.mark.slow
def test_ids_are_decoded_by_the_server(server, native):
    assert tokviz.load(server).decode(native.encode("Hello there").ids) == "Hello there"


@pytest.mark.slow
@given(st.lists(st.text("a1 \n\x00é🦙<|done>-"), max_size=6), st.booleans())
def test_texts_that_share_a_request_do_not_affect_each_other(llama, native, texts, specials):
    due = [native.encode(text, add_special_tokens=specials).ids for text in texts]
    assert tokviz.load(llama).encode_batch(texts, specials=specials) == due


@pytest.mark.slow
def test_diff_and_check_hold_a_server_to_its_model(server, folder, run, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_ENGINE_SECONDS", 0.5)
    assert tokviz.diff(folder, server).verdict == "no_difference_found"
    other = served_model.write(tmp_path / "other", kind="digits")
    assert tokviz.diff(server, other).verdict == "different"
    for name, status in ((folder, 0), (other, 1)):
        snapshot = gguf_files.snapshot(name, tmp_path / f"{status}.snapshot", TEXT)
        assert run("check", server, snapshot)[0] == status


@pytest.mark.slow
def test_two_servers_are_compared_by_their_ids(llama, folder, tmp_path):
    other = served_model.convert(folder, "no-bos", add_bos_token=False)
    with servers.llama_server(other) as without_bos:
        (cause,) = tokviz.diff(llama, without_bos, text="a").causes
    assert cause.old_ids == [BOS, *cause.new_ids]


@pytest.mark.slow
def test_chat_has_the_servers_rendering_and_not_its_neighbours(server, folder, tmp_path):
    other = served_model.write(tmp_path / "other", template="{{ messages[0].content }}")
    chat = example("suct")
    given = {"messages": chat.messages, "tools": chat.tools}
    served = tokviz.chat(other, server, **given).results[1]
    due = real.auto_tokenizer(folder).apply_chat_template(
        chat.messages, tools=chat.tools, add_generation_prompt=True
    )
    assert served.ids == due["input_ids"]
    assert [*dict.fromkeys(filter(None, served.roles))] == ["system", "user", "assistant", "tool"]


@pytest.mark.slow
def test_the_prompt_is_as_long_as_the_one_that_llama_server_answers(llama):
    request = {"messages": MESSAGES, "max_tokens": 1, "logit_bias": [[served_model.DONE, 100]]}
    answer = servers.urllib3.request("POST", f"{llama}/v1/chat/completions", json=request).json()
    (chat,) = tokviz.chat(llama, messages=MESSAGES).results
    assert len(chat.ids) == answer["usage"]["prompt_tokens"]


def test_an_engine_never_borrows_a_template(folder):
    with pytest.raises(ValueError, match="gives only ids"):
        tokviz.chat(folder, "exec:never-started", messages=MESSAGES)


@pytest.mark.slow
def test_ollama_renders_chats_and_gives_no_ids(folder, run, tmp_path, messages):
    with servers.ollama(tmp_path) as (address, create):
        assert "has no model" in run("chat", address, "--messages", messages)[1]
        file = served_model.convert(folder, "for-ollama")
        name = create("mine", f"FROM {file}", 'TEMPLATE "Q: {{ .Prompt }} A:"')
        status, result = run("chat", folder, address, "--messages", messages, "--json")
        served = result["results"][1]
        assert (status, served["text"], served["ids"]) == (0, "Q: Hello 12 A:", None)
        assert "Q: Hello 12 A:" in run("chat", name, "--messages", messages)[1]
        snapshot = gguf_files.snapshot(folder, tmp_path / "a.snapshot", "a")
        for words in (
            ["show", name, "--text", "a"],
            ["diff", folder, name],
            ["check", name, snapshot],
        ):
            status, said = run(*words)
            assert (status, "Ollama gives no ids" in said) == (2, True)
        create("another", f"FROM {file}")
        assert f"Name one, as in {address}#" in run("chat", address, "--messages", messages)[1]


@pytest.mark.slow
def test_a_server_whose_list_of_models_a_proxy_hides(folder, native):
    with vllm(folder, hidden=["/v1/models"]) as (address, _):
        assert tokviz.load(address).inspect("Hello").ids == native.encode("Hello").ids


@pytest.mark.slow
def test_an_older_vllm_with_two_models(folder, native, run):
    with vllm(folder, ["base", "my/lora"], has_token_strs=False) as (address, requests):
        assert "base and my/lora. Name one" in run("show", address, "--text", "a")[1]
        shown = tokviz.load(f"{address}/v1#my/lora").inspect("Hello there")
    assert (shown.ids, shown.decoded) == (native.encode("Hello there").ids, "Hello there")
    assert {body["model"] for _, _, body in requests if body} == {"my/lora"}


@pytest.mark.slow
def test_the_key_opens_a_real_server(folder, run, monkeypatch):
    with servers.llama_server(served_model.convert(folder, "keyed"), "--api-key", KEY) as address:
        for key, due, words in (
            ("", 2, "wants a key"),
            ("x", 2, "not accept"),
            (f"{KEY}\n", 0, ""),
        ):
            monkeypatch.setenv("TOKVIZ_API_KEY", key)
            status, said = run("show", address, "--text", "a")
            assert (status, words in said, KEY in said) == (due, True, False)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((503, {"error": {"message": "Loading model"}}), "is loading"),
        ((401, {}), "does not accept the key"),
        ((400, {"error": {"message": f"Bad\nheader Bearer {KEY}"}}), "Bad header Bearer (the key)"),
        ((500, b"<html>"), "500 Internal Server Error"),
        ((200, f"<html>\x1b[2J{KEY}".encode()), "is not one that"),
        ((200, b"[" * 100_000), "is not one that"),
        ((200, b""), "is not one that"),
        ((200, b"{}", {"Content-Length": 9, "Connection": "close"}), "broke off"),
        *(((200, {"tokens": t}), "is not one that") for t in (None, "ab", [-1], [1.5], [2**40])),
    ],
    ids=lambda value: None if isinstance(value, str) else value[0],
)
@pytest.mark.parametrize("at", ["/v1/models", "/tokenize"])
def test_a_failing_server_gets_one_line_and_no_verdict(at, answer, words, run, monkeypatch):
    monkeypatch.setenv("TOKVIZ_API_KEY", KEY)
    with servers.mock(lambda path, _: answer if path == at else (200, LISTED)) as (address, _):
        status, said = run("diff", "bytes", address)
    assert (status, said.count("\n")) == (2, 1)
    assert said.startswith(f"tokviz: {address}: ")
    assert words in said
    assert KEY not in said
    assert "\x1b" not in said


def test_a_server_that_is_down_slow_or_another_program(run, monkeypatch):
    with servers.mock(lambda *_: (404, {})) as (address, _):
        assert "not as llama-server, vLLM or Ollama" in run("show", address, "--text", "a")[1]
    assert "cannot be reached" in run("show", address, "--text", "a")[1]
    monkeypatch.setenv("TOKVIZ_TIMEOUT", "0.2")
    given_up = threading.Event()
    with servers.mock(lambda *_: (given_up.wait() and 200, {})) as (address, _):
        status, said = run("show", address, "--text", "a")
        given_up.set()
    assert (status, "no answer in" in said) == (2, True)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_nothing_goes_across_a_redirect_or_to_a_proxy(status, run, monkeypatch):
    monkeypatch.setenv("TOKVIZ_API_KEY", KEY)
    with servers.mock(lambda *_: (200, LISTED)) as (elsewhere, strayed):
        for variable in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
            monkeypatch.setenv(variable, elsewhere)
        for variable in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(variable, raising=False)
        redirect = status, {}, {"Location": f"{elsewhere}/v1/models"}
        with servers.mock(lambda *_: redirect) as (address, requests):
            assert "redirects" in run("show", address, "--text", "a")[1]
    assert [headers["Authorization"] for _, headers, _ in requests] == [f"Bearer {KEY}"]
    assert strayed == []


@pytest.mark.parametrize("name", ["http://me:{}@host", "http://host?key={}", "http://{}@host#m"])
def test_a_key_in_an_address_is_refused_and_not_repeated(name):
    with pytest.raises(ValueError, match="TOKVIZ_API_KEY") as refusal:
        locate(name.format(KEY))
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize(
    "name", ["http://", "http://a:b", "http://a:70000", "http://[", "http://a b"]
)
def test_a_malformed_address(name):
    with pytest.raises(ValueError, match="not a server's address"):
        locate(name)


def test_addresses_as_people_paste_them():
    for name in ("http://h:1", "http://h:1/", "http://h:1/v1/", " http://h:1/v1/chat/completions"):
        assert locate(name).server == Address("http://h:1", "")
    assert locate("https://[::1]/a#org/m:q4").server == Address("https://[::1]/a", "org/m:q4")
    with pytest.raises(ValueError, match="write http://localhost:8080"):
        locate("localhost:8080")
