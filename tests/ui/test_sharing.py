"""What a visitor of a shared app can reach. Every connection here is on loopback."""

import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests import real
from tests.app_state import opened
from tests.browser import TOKVIZ, Inspector, free_port, server
from tests.scale import thorough
from tests.ui.test_access import relay
from tokviz.corpus.reading import Corpus
from tokviz.loading import handle
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime import limits
from tokviz.runtime.resources import DEMOS
from tokviz.ui.accounts import is_loopback
from tokviz.ui.state.roles import Role
from tokviz.ui.state.state import State
from tokviz.ui.state.tokenizer_list import TokenizerList
from tokviz.ui.state.uploads import Uploads
from tokviz.ui.state.visitor import Visitor

APP = Path(__file__).parents[2] / "app.py"


@pytest.fixture
def shared(tmp_path):
    """A folder with one tokenizer in it, and links to another outside it."""
    secret = shutil.copytree(DEMOS / "yaml", tmp_path / "secret")
    (secret / "config").write_text('{"eos_token": "[MASK]"}')
    public = shutil.copytree(DEMOS / "yaml", tmp_path / "shared" / "public")
    (public / "tokenizer_config.json").symlink_to(secret / "config")
    (public.parent / "linked").symlink_to(secret)
    (public.parent / "inside").mkdir()
    (public.parent / "inside" / "tokenizer.json").symlink_to(secret / "tokenizer.json")
    return public.parent


def test_no_link_leads_out(shared):
    visitor, name = Visitor([str(shared)], Role.GUEST), str(shared / "public")
    labels = visitor.tokenizer_list.labels.values()
    assert [label for label in labels if "shared" in label] == ["shared/public"]
    info = opened(visitor, name).info
    assert info.eos is None
    assert "leads outside" in info.notices[0]

    (shared / "public" / "tokenizer.json").unlink()
    (shared / "public" / "tokenizer.json").symlink_to(shared.parent / "secret" / "tokenizer.json")
    assert visitor.tokenizers.forget_changed(State(), [name])
    with pytest.raises(ValueError, match="leads outside"):
        opened(visitor, name)


def test_no_other_name_opens(shared):
    visitor = Visitor([str(shared)], Role.GUEST)
    for name in (str(shared.parent / "secret"), "hf:openai-community/gpt2", "exec:true"):
        with pytest.raises(ValueError, match="a guest can"):
            visitor.tokenizer_list.add_typed(name)
        with pytest.raises(ValueError, match=r"a guest can|cannot start a command"):
            opened(visitor, name)


@pytest.mark.slow
def test_a_snapshot_of_the_hub_cache_can_be_shared():
    folder = str(real.directory("openai-community/gpt2"))
    assert opened(Visitor([folder], Role.GUEST), folder).info.vocab_size == 50257


@pytest.mark.parametrize("name", ["/../..\\a/../x", "../../x", "C:\\x", "a/.. /x"])
def test_an_upload_stays_in_its_folder(name):
    uploads = Uploads()
    folder = uploads.store({name: b"data"}).folder
    assert [file.read_bytes() for file in folder.rglob("x")] == [b"data"]
    uploads.clear()
    assert not folder.parent.exists()


def test_uploads_are_limited(monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 5)
    uploads = Uploads()
    assert uploads.store({"a": b"123"}) == uploads.store({"a": b"123"})
    with pytest.raises(ValueError, match="total of your uploads"):
        uploads.store({"a": b"456"})
    uploads.clear()


def test_only_a_few_tokenizers_stay_open():
    for number in range(3 * handle.KEPT_OPEN):
        handle.open_cached(replace(TokenizerSpec(), assume=(("n", str(number)),)), ())
    assert handle.open_cached.cache_info().currsize == handle.KEPT_OPEN


def test_what_counts_as_loopback():
    assert all(map(is_loopback, ["127.0.0.1", "localhost", "::1"]))
    assert not any(map(is_loopback, [None, "", "0.0.0.0", "::", "example.org"]))


def offered(inspector):
    """Return the tokenizers in the sidebar's menu, without the demos."""
    inspector.sidebar.get_by_role("combobox").click()
    options = inspector.page.get_by_role("option")
    expect(options.first).to_be_visible()
    # Only the options in sight are drawn, and scrolling to one draws those after it.
    names = set()
    for place in range(1, int(options.first.get_attribute("aria-setsize")) + 1):
        option = options.and_(inspector.page.locator(f'[aria-posinset="{place}"]'))
        names.add(option.evaluate("(node) => (node.scrollIntoView(), node.innerText)"))
    return {name for name in names if not name.startswith("demo:")}


@pytest.mark.parametrize("launcher", [thorough("tokviz"), "streamlit"])
def test_two_visitors(browser, shared, launcher, tmp_path):
    """`test_access.py` shares the app with the other launcher."""
    port, scratch = free_port(), tmp_path / "scratch"
    scratch.mkdir()
    real.path("gpt2")  # In the host's Hub cache, which must not be offered.
    command = [*TOKVIZ, shared, "--host", "0.0.0.0", "--port", port, "--no-browser"]
    if launcher == "streamlit":
        command = [sys.executable, "-m", "streamlit", "run", APP, "--server.headless=true"]
        command += ["--logger.hideWelcomeMessage=true", "--server.address=0.0.0.0"]
        command += [f"--server.port={port}", "--", shared]

    def upload_folders():
        return list(scratch.glob("tokviz-*"))

    environment = os.environ | {"TMPDIR": str(scratch), "TOKVIZ_KEY": "k"}
    with server([*map(str, command)], port, env=environment), relay(port) as url:
        first = Inspector(browser, f"{url}/?key=k")
        expect(first.lanes).to_have_text(["public"])
        expect(first.page.get_by_label("Path or Hub name")).to_have_count(0)
        first.upload(shutil.copytree(DEMOS / "char", tmp_path / "private"))
        expect(first.lanes).to_have_text(["public", "private"])
        expect(first.page).to_have_url(re.compile("upload"))
        first.page.reload()
        expect(first.lanes).to_have_text(["public", "private"])
        second = Inspector(browser, f"{first.page.url}&key=k")
        expect(second.sidebar.get_by_role("alert")).to_contain_text("is not on this server")
        expect(second.lanes).to_have_text(["public"])
        assert offered(second) == {"bytes"}
        assert upload_folders()
        first.page.close()
        second.page.close()
    assert not upload_folders()


def test_only_corpora_under_the_launch_paths_are_offered(shared):
    (shared.parent / "secret" / "notes.txt").write_text("secret")
    (shared / "texts").mkdir()
    (shared / "texts" / "a.txt").write_text("public")
    (shared / "texts" / "b.txt").symlink_to(shared.parent / "secret" / "notes.txt")
    corpora = TokenizerList([str(shared)], Role.GUEST).corpora
    assert [*corpora] == ["shared/texts", "shared/texts/a.txt"]
    path, roots, _ = corpora["shared/texts"]
    assert [[*batch.texts] for batch in Corpus([path], roots=roots).batches()] == [["public"]]
