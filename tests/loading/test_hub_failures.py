"""No verdict rests on a Hub model's old or incomplete copy."""

import json
import shutil

import huggingface_hub
import pytest
from huggingface_hub import constants

import tokviz
from tests import real
from tests.app_state import opened
from tests.folders import chat_model, write
from tests.hub_mock import REPOSITORY, hub
from tokviz.loading.names import locate
from tokviz.runtime.errors import TransientError
from tokviz.ui.state import sharing
from tokviz.ui.state.roles import Role
from tokviz.ui.state.state import State
from tokviz.ui.state.tokenizer_list import NotDownloadedError
from tokviz.ui.state.visitor import Visitor

pytestmark = pytest.mark.slow

NAME = f"hf:{REPOSITORY}"
MODEL = chat_model() | {"chat_template.jinja": b"{{ messages[0].content }}"}
CHANGED = MODEL | {"chat_template.jinja": b"{{ messages[0].content }}!"}
REGRESSIONS = State(page="regressions")
CAUSES = {
    401: "401",
    403: "403 Forbidden",
    404: "404 Not Found",
    429: "429 Too Many Requests",
    500: "500 Internal Server Error",
    503: "503 Service Unavailable",
    "gated": "gated",
    "html": "not one that the Hub gives|the download failed",
    "cut": "broke off",
}


@pytest.fixture
def server(tmp_path, monkeypatch):
    with hub([MODEL], tmp_path) as server:
        server.serve_this_process(monkeypatch)
        yield server


@pytest.fixture
def clone(tmp_path):
    return write(tmp_path / "clone", MODEL)


@pytest.fixture
def go_offline(monkeypatch):
    return lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.mark.parametrize("failing", ["", "HEAD.*/main/", "HEAD.*jinja", "GET.*jinja"])
@pytest.mark.parametrize("failure", CAUSES)
def test_a_failure_at_any_request_is_an_error(failure, failing, server, caplog):
    if failure == "cut" and failing.startswith("HEAD"):
        failure = "html"  # The answer to a HEAD has no body to cut.
    locate(NAME)
    server.commit(CHANGED)
    server.failure, server.failing = failure, failing
    server.requests.clear()
    with pytest.raises(ValueError, match=f"({CAUSES[failure]}).*cached commit"):
        locate(NAME)
    assert len(server.requests) <= len(MODEL) + 6  # Nothing was tried again.
    assert caplog.messages == []
    server.failure = None
    assert (locate(NAME).path / "chat_template.jinja").read_bytes().endswith(b"!")


@pytest.mark.parametrize("failing", ["", "HEAD", "GET.*jinja"])
def test_a_hub_that_hangs(failing, server, monkeypatch):
    server.failure, server.failing = "hanging", failing
    monkeypatch.setenv("TOKVIZ_TIMEOUT", "0.3" if failing != "GET.*jinja" else "60")
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.3)
    with pytest.raises(ValueError, match=r"did not answer within 0.3 seconds.*raise \w+_TIMEOUT"):
        locate(NAME)


def test_a_hub_that_lists_nothing_or_is_gone(server):
    locate(NAME)
    server.failure = "empty"
    with pytest.raises(ValueError, match=r"lists no files.*HF_HUB_OFFLINE=1"):
        locate(NAME)
    server.shutdown()
    server.socket.close()
    with pytest.raises(ValueError, match=r"cannot be reached.*HF_HUB_OFFLINE=1"):
        locate(NAME)


def test_the_calling_programs_own_requests_are_left_alone(server):
    locate(NAME)
    server.failure = 503
    assert huggingface_hub.get_session().get(f"{server.address}/{REPOSITORY}").status_code == 503


def test_commands_with_a_verdict_fail_and_the_others_say_so(server, clone, run, tmp_path):
    snapshot, out = tmp_path / "snapshot", tmp_path / "out"
    rows = write(tmp_path, {"rows.jsonl": {"text": "a"}}) / "rows.jsonl"
    chat = write(tmp_path, {"chat.json": [{"role": "user", "content": "a"}]}) / "chat.json"
    assert run("snapshot", NAME, "--out", snapshot)[0] == 0
    server.failure = 503
    for words in [
        ("diff", clone, NAME),
        ("diff", clone, REPOSITORY),
        ("diff", clone, f"{NAME}/tokenizer.json@main"),
        ("check", NAME, snapshot),
        ("history", NAME),
        ("history", clone, NAME),
        ("snapshot", NAME, "--out", out),
        ("lint", NAME),
        ("audit", NAME, rows),
        ("edit", NAME, "--fix", "--out", out),
    ]:
        status, output = run(*words)
        assert (status, output.count("\n")) == (2, 1), output
        assert "503" in output
        assert "set HF_HUB_OFFLINE=1" in output
    for words in [
        ("show", NAME, "--text", "a"),
        ("count", NAME, rows),
        ("vocab", NAME, "the"),
        ("chat", NAME, "--messages", chat),
        ("stats", NAME, "--corpus", rows),
    ]:
        status, output = run(*words)
        assert status == 0, output
        assert "may be out of date: the Hub answered 503" in " ".join(output.split()), words


def test_an_open_copy_gets_no_verdict(server, clone):
    locate(NAME)
    server.failure = 429
    copy = tokviz.load(NAME)
    assert [notice.code for notice in copy.inspect("a").notices] == ["cached-copy"]
    for judge in (tokviz.diff, tokviz.history, lambda _, new: tokviz.lint(new)):
        for given in (NAME, copy):
            with pytest.raises(ValueError, match=r"429.*HF_HUB_OFFLINE=1"):
                judge(clone, given)


def test_a_current_copy_costs_two_requests_and_a_pinned_one_none(server, run):
    (commit,) = server.commits
    first = locate(NAME)
    assert run("history", NAME)[0] == 0
    server.requests.clear()
    assert locate(NAME) == first
    assert len(server.requests) == 2
    server.failure = 503
    assert locate(f"{NAME}@{commit}") == first
    assert run("history", f"{NAME}@{commit}")[0] == 0
    assert len(server.requests) == 2
    server.failure = None
    locate(short := f"{NAME}@{commit[:7]}")
    server.failure = 503
    assert locate(short) == first
    (first.path / "chat_template.jinja").unlink()
    with pytest.raises(
        ValueError, match=r"503.*is incomplete: the cache lacks chat_template.jinja"
    ):
        locate(f"{NAME}@{commit}")


@pytest.mark.parametrize("is_a_mirror", [False, True])
def test_a_failed_update_never_mixes_two_commits(is_a_mirror, server, go_offline):
    server.is_a_mirror = is_a_mirror
    first = locate(NAME)
    server.commit(CHANGED)
    server.failure, server.failing = 500, "GET.*jinja"
    with pytest.raises(ValueError, match="500"):
        locate(NAME)
    go_offline()
    if is_a_mirror:  # The client has moved the branch's record on.
        with pytest.raises(ValueError, match="incomplete"):
            locate(NAME)
    else:
        assert locate(NAME) == first


def test_offline_a_whole_copy_works_and_a_part_says_so(server, run, go_offline):
    server.commits.clear()
    for files in ({"README.md": b""}, MODEL, CHANGED):
        server.commit(files)
    online, history = locate(NAME), run("history", NAME, "--json")
    go_offline()
    server.requests.clear()
    assert (locate(NAME), run("history", NAME, "--json")) == (online, history)
    for name in MODEL:
        aside = (online.path / name).rename(online.path.parent / "aside")
        for or_cached in (False, True):
            with pytest.raises(ValueError, match=f"is incomplete: the cache lacks {name}"):
                locate(NAME, or_cached=or_cached)
        aside.rename(online.path / name)
    with pytest.raises(ValueError, match="not in the cache"):
        locate(f"{NAME}@v2")
    assert server.requests == []


def test_offline_a_cache_that_another_program_filled(server, clone, go_offline, monkeypatch):
    huggingface_hub.hf_hub_download(REPOSITORY, "tokenizer.json")
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(ValueError, match="may be incomplete: the cache lacks tokenizer_c"):
            locate(NAME)
        assert "incomplete" in locate(NAME, or_cached=True).doubt.notice
    real.auto_tokenizer(REPOSITORY)
    huggingface_hub.hf_hub_download(REPOSITORY, "generation_config.json")  # As a model does.
    go_offline()
    result = tokviz.diff(clone, NAME)
    assert (result.passed, result.not_compared) == (True, ["files that are not cached"])


def test_offline_the_clients_own_listing_counts(server, go_offline):
    huggingface_hub.snapshot_download(REPOSITORY)
    go_offline()
    assert {name for name, _ in locate(NAME).listed} == {*MODEL}


@pytest.mark.parametrize("revision", ["../../x", "/x", "a\\..\\b"])
def test_a_revision_is_no_path(revision):
    with pytest.raises(ValueError, match="not a revision"):
        locate(f"{NAME}@{revision}")


def template(visitor, name=NAME):
    return (opened(visitor, name, REGRESSIONS).spec.path / "chat_template.jinja").read_bytes()


def test_the_app_asks_again_before_a_verdict_when_a_workspace_opens(server):
    visitor = Visitor([NAME], Role.OWNER)
    assert template(visitor) == MODEL["chat_template.jinja"]
    server.commit(CHANGED)
    server.failure = 503
    sharing.open_file(visitor, json.dumps({"tokviz_workspace": 2}).encode(), "saved")
    assert opened(visitor, NAME).name == "model"
    for page in ("regressions", "lint", "data", "edit"):
        with pytest.raises(TransientError, match="503"):
            opened(visitor, NAME, State(page=page))
    server.failure = None
    visitor.tokenizers.forget_failures()
    assert template(visitor) == CHANGED["chat_template.jinja"]


@pytest.mark.parametrize("name", [NAME, REPOSITORY, f"{NAME}/tokenizer.json"])
def test_a_link_shows_a_cached_copy_and_judges_none(name, server):
    locate(NAME)
    server.commit(CHANGED)
    server.requests.clear()
    visitor = Visitor([], Role.OWNER)
    name = visitor.tokenizer_list.name_here(name)
    with pytest.raises(NotDownloadedError, match="was not asked"):
        opened(visitor, name, REGRESSIONS)
    assert opened(visitor, name).name == "model"
    assert server.requests == []
    visitor.tokenizer_list.download(name)
    visitor.tokenizers.forget_failures()
    assert [*server.commits][-1] in opened(visitor, name, REGRESSIONS).file.parts


def test_the_apps_list_of_the_cache_knows_a_part_from_the_whole(server, tmp_path):
    name = str(locate(NAME).path)
    (locate(NAME).path / "chat_template.jinja").unlink()
    shutil.rmtree(tmp_path / "hub" / "models--owner--model" / "tokviz")
    visitor = Visitor([], Role.OWNER)
    visitor.tokenizer_list.scan_hub_cache()
    with pytest.raises(NotDownloadedError, match="incomplete"):
        template(visitor, name)
    visitor.tokenizer_list.download(name)
    visitor.tokenizers.forget_failures()
    assert template(visitor, name) == MODEL["chat_template.jinja"]
    visitor.tokenizer_list.scan_hub_cache()
    assert "This is the cached commit" in opened(visitor, name).info.notices[0]
