"""The app accounts for a folder's other files as the command line does."""

import json

import pytest
from playwright.sync_api import expect

import tokviz
from tests.app_state import opened
from tests.browser import link
from tests.folders import chat_model, write
from tokviz.analysis.diff.diffing import diff
from tokviz.ui.state import left_out, sharing
from tokviz.ui.state.roles import Role
from tokviz.ui.state.state import State
from tokviz.ui.state.visitor import Visitor

MODEL = chat_model(auto_map={"AutoTokenizer": ["own.Own", None]})
MODEL |= {"own.py": "cut = str.split", "train.py": "KEY = 'secret'", "model.safetensors": "weights"}


def as_sent(folder, is_dropped=False):
    """Return what the browser sends of a folder."""
    files = {f"{folder.name}/{file.name}": file.read_bytes() for file in folder.iterdir()}
    names = {} if is_dropped else {f"{folder.name}/.file-names.json": "\0".join(files).encode()}
    return {name: data for name, data in files.items() if name.endswith((".json", ".py"))} | names


@pytest.mark.parametrize("changed", ["own.py", "train.py", "glossary.dat", "model.safetensors"])
def test_uploads_in_a_workspace_give_the_answer_of_their_folders(changed, tmp_path):
    folders = write(tmp_path / "old", MODEL), write(tmp_path / "new", MODEL | {changed: "other"})
    sender, recipient = Visitor([], Role.OWNER), Visitor([], Role.GUEST)
    names = tuple(sender.add_upload(left_out.recorded(as_sent(folder))) for folder in folders)
    saved = sharing.to_file(State(page="regressions", compared=names), sender.uploads)
    assert "old/train.py" not in json.loads(saved)["files"][names[0].partition("/")[0]]
    state = sharing.open_file(recipient, saved.encode(), "saved")(State())
    found = diff(*(opened(recipient, name) for name in state.compared))
    expected = tokviz.diff(*folders)
    assert (found.verdict, found.not_compared) == (expected.verdict, expected.not_compared)
    assert (found.verdict == "identical" and not found.not_compared) == ("model" in changed)


def test_a_dropped_folder_is_not_known_to_be_whole(tmp_path):
    visitor, folder = Visitor([], Role.OWNER), write(tmp_path, chat_model())
    handle = opened(visitor, visitor.add_upload(left_out.recorded(as_sent(folder, True))))
    assert diff(handle, handle).not_compared == ["files that were not uploaded"]


def test_the_verdict_follows_every_file(inspector, url, tmp_path):
    files = chat_model() | {"rules/glossary.dat": "a"}
    old, new = (write(tmp_path / "run" / f"step-{step}", files) for step in (1, 2))
    page = inspector.page
    page.goto(link(url, t=old))
    expect(inspector.lanes).to_have_text(["step-1"])
    inspector.upload(new)
    expect(inspector.lanes).to_have_text(["step-1", "step-2"])
    inspector.go("Regressions")
    verdict = page.locator(".st-key-results")
    expect(verdict).to_contain_text("Not compared: rules/glossary.dat.")

    timeline = {"history_of": str(old.parent)}
    page.goto(link(url, "regressions", compare=[old, new], controls=timeline))
    results = [verdict, page.locator(".st-key-results-timeline")]
    for content in ("a", "b", "a"):
        write(new, {"rules/glossary.dat": content})
        for result in results:
            if content == "b":
                expect(result).to_contain_text("Not compared: rules/glossary.dat.")
            else:
                expect(result).not_to_contain_text("Not compared")
        expect(verdict).to_contain_text("Identical")
