"""Links and workspace files, as data."""

import json
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs, urlencode

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.app_state import opened
from tokviz.ui.state import sharing, uploads, workspace
from tokviz.ui.state.roles import Role
from tokviz.ui.state.state import Options, State
from tokviz.ui.state.visitor import Visitor
from tokviz.ui.state.workspace import Workspace

VERSION_1 = Path(__file__).parent.with_name("workspace-v1.tokviz")
VERSION_2 = VERSION_1.with_name("workspace-v2.tokviz")
VERSION_3 = VERSION_1.with_name("workspace-v3.tokviz")


def changed(file, **changes):
    return json.dumps(json.loads(file.read_text()) | changes).encode()


@given(text=st.text(min_size=1), name=st.text(min_size=1), flag=st.booleans(), data=st.binary())
def test_a_link_and_a_file_give_the_workspace_back(text, name, flag, data):
    original = Workspace(
        tokenizers=[name],
        options={name: Options(bos=True, max_len=3, assume={"pattern": text})},
        text=text,
        specials=flag,
        yaml=not flag,
        view={"pin": [name, 1, 2 if flag else None]},
        compared=[name, "bytes"],
        present=flag,
        controls={"search": name},
        messages=[{"role": "tool", "content": name}],
    )
    assume(original.fits)
    assert workspace.from_params(parse_qs(urlencode(original.to_params(), doseq=True))) == original
    original = replace(original, files={uploads.name_of({name: data}): {name: data}})
    assert workspace.from_file(b"\xef\xbb\xbf" + original.to_file().encode(), "w") == original


def test_version_1_is_migrated():
    assert workspace.from_file(VERSION_1.read_bytes(), "w").view["pin"] == ["bytes", 3, 240]
    lint = changed(VERSION_1, page="vocabulary", controls={"vocabulary_tab": "Lint"})
    assert workspace.from_file(lint, "w").page == "lint"
    assert workspace.from_file(changed(VERSION_1, messages=[]), "w").messages is None


def test_an_empty_conversation_is_not_shared_as_the_example():
    visitor, sent = Visitor([], Role.OWNER), State(page="chat", messages=())
    assert sharing.follow_link(visitor, "chat", sharing.to_query(sent))(State()).messages == ()
    file = sharing.to_file(sent, visitor).encode()
    assert sharing.open_file(visitor, file, "w")(State()).messages == ()


def test_version_2_set_the_fields_of_all_corpora_on_a_page():
    controls = {"train_corpus": "a", "dev_corpus": "b", "corpus_field": "body"}
    stored = workspace.from_file(changed(VERSION_2, page="train", controls=controls), "w")
    linked = workspace.from_params({"controls": [json.dumps(controls)]}, "train")
    fields = {"train_corpus_field": "body", "dev_corpus_field": "body"}
    assert stored.controls == linked.controls == {"train_corpus": "a", "dev_corpus": "b"} | fields


@pytest.mark.parametrize("file", [VERSION_2, VERSION_3], ids=["2", "3"])
def test_a_stored_file_opens_whole_and_is_saved_as_it_was(file):
    visitor = Visitor([], Role.GUEST)
    state = sharing.open_file(visitor, file.read_bytes(), "w")(State())
    tokenizer = opened(visitor, state.tokenizers[0], state)
    assert (tokenizer.name, tokenizer.backend.encode("ba", True).tolist()) == ("mine", [2, 1])
    corpus = visitor.uploads.find(state.controls["stats_corpus"])
    assert corpus.read() == {"notes.txt": b"ab\r\nba\r\n"}
    assert json.loads(sharing.to_file(state, visitor)) == json.loads(
        changed(file, tokviz_workspace=3)
    )
    visitor.remove_uploads()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tokviz_workspace": None}, "not a workspace"),
        ({"tokviz_workspace": 4}, "Upgrade tokviz"),
        ({"text": 5}, '"text" is damaged'),
        ({"messages": [{"role": "user"}]}, '"messages" are damaged'),
        ({"tokenizers": [[]]}, "name or option"),
        ({"options": {"bytes": {"max_len": "x"}}}, '"max_len" is damaged'),
        ({"folders": []}, '"folders" is damaged'),
        ({"files": []}, '"files" are damaged'),
        ({"files": {"upload:0": {"a": "YQ=="}}}, '"files" are damaged'),
    ],
)
def test_a_damaged_workspace(change, message):
    with pytest.raises(ValueError, match=message):
        workspace.from_file(changed(VERSION_1, **change), "w")


def test_a_link_sets_only_the_controls_that_are_kept():
    controls = {"search": "a", "prompt": "no", "directory": "/x", "overwrite": True}
    assert workspace.from_params({"controls": [json.dumps(controls)]}).controls == {"search": "a"}


def test_a_link_leaves_out_what_has_no_room():
    original = Workspace(text="a" * 5990, controls={"search": "b"})
    assert original.to_params() == {"controls": ['{"search":"b"}'], "cut": ["text"]}
    assert not original.fits
    assert replace(original, page="inspect").to_params()["cut"] == ["controls"]
