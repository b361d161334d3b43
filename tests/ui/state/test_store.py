"""The store, its jobs, and how long tabs and uploads are kept."""

import threading
import time
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from tests.ui.state.page_model import SECONDS, Page, utf16_length
from tokviz.ui.state import actions, protocol, visitors
from tokviz.ui.state.jobs import Results
from tokviz.ui.state.roles import Role
from tokviz.ui.state.state import State, Text
from tokviz.ui.state.store import Store
from tokviz.ui.state.uploads import Uploads
from tokviz.ui.state.visitors import Visitors

VOCABULARY = {"mine/vocab.txt": b"[UNK]\na\n"}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["pin", "pieces"]), inner),
    max_leaves=4,
)


@given(st.text("a😀😁\r", max_size=8), st.text("b😀", max_size=3), st.data())
def test_a_splice_counts_utf16_units(text, insert, data):
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, len(text)))
    units = utf16_length(text[:start]), utf16_length(text[:end])
    state = actions.edit_text(State(text=Text(text, "r")), "r", *units, insert)
    assert state.text.value == text[:start] + insert + text[end:]


def test_a_splice_can_replace_half_of_an_emoji():
    assert actions.edit_text(State(text=Text("😀", "r")), "r", 1, 2, "\ude01").text.value == "😁"


@given(
    st.sampled_from(["edit_text", "edit_message", "set_control", "set_view", "ask", "return_to"]),
    st.fixed_dictionaries(dict.fromkeys(["id", "value", "changes", "from", "entry", "page"], JSON)),
)
def test_an_action_that_makes_no_sense_is_acknowledged(kind, fields):
    page = Page(Visitors([]), "chat")
    protocol.receive(page.tab, {"type": kind, "number": 1, **fields})
    page.poll()
    assert page.header["acknowledged"] == 1


def test_a_late_change_of_a_control_reaches_the_entry_where_it_was_made():
    before = State(page="vocabulary")
    state = actions.go_to(before, "chat")
    state = actions.in_entry(state, before.entry, lambda s: actions.set_control(s, "search", "ab"))
    assert actions.return_to(state, before.entry).controls == {"search": "ab"}


def test_a_corpus_keeps_its_fields_to_itself():
    state = actions.set_control(State(), "data_corpus_field", "body")
    state = actions.choose_corpus(state, "data_corpus", "a.jsonl")
    assert state.controls == {"data_corpus": "a.jsonl", "data_corpus_field": "body"}
    state = actions.choose_corpus(actions.set_control(state, "data_row", 7), "data_corpus", "b")
    assert state.controls == {"data_corpus": "b"}


def test_an_error_goes_when_the_inputs_change():
    store = Store(State(problems={"chat.html": "Failed.", "sidebar": "No such file."}))
    store.redraw()
    assert len(store.state.problems) == 2
    store.dispatch(actions.add_message)
    assert [*store.state.problems] == ["sidebar"]


def test_a_late_job_never_passes_for_a_newer_one():
    results, release = Results(lambda: None), threading.Event()
    late = results.request("slot", "old", lambda _: release.wait(SECONDS) and "old")
    assert results.request("slot", "new", lambda _: "new").result(SECONDS) == "new"
    release.set()
    late.exception(SECONDS)
    assert late.abandoned.is_set()
    assert results.request("slot", "new", lambda _: "again").result() == "new"


def test_a_restarted_server_takes_the_browsers_text():
    page = Page(Visitors([]))
    page.type(0, 10**6, "mine " * 2000)
    page.sync()
    page.visitors, page.tab = Visitors([]), None
    page.load()
    assert (page.text, page.state.left_out) == ("mine " * 2000, ())


def test_a_reload_does_not_take_back_a_text_that_the_page_has_not_yet_seen():
    for undelivered in ("", "!"):
        page = Page(Visitors([]))
        page.type(0, 10**6, "mine")
        page.sync()
        page.type(4, 4, undelivered)
        page.tab.store.dispatch(actions.replace_text, "a sample")
        page.load()
        assert (page.text, page.undo[-1]) == ("a sample", f"mine{undelivered}")


def test_a_link_without_its_text_says_so_in_a_tab_that_had_one():
    page = Page(Visitors([]))
    page.type(0, 10**6, "earlier")
    page.sync()
    page.history[page.at] = page.history[page.at]._replace(entry="", query="t=bytes&cut=text")
    page.load()
    assert (page.text, page.state.left_out, page.undo[-1]) == ("", ("text",), "earlier")


def test_only_an_absent_guest_is_forgotten():
    for role in Role:
        server = Visitors([])
        page = Page(server, "chat", role=role)
        visitor = page.tab.visitor
        folder = visitor.uploads.find(visitor.add_upload(VOCABULARY)).folder
        later = time.monotonic() + 2 * visitors.GUEST_SECONDS
        server.tidy(later)
        assert folder.exists()
        server.disconnect(page.tab)
        server.tidy(time.monotonic())
        assert folder.exists()
        server.tidy(later)
        assert folder.exists() == (role is Role.OWNER)
        server.close()
        assert not folder.exists()


def test_a_visitors_tabs_share_uploads_and_nothing_else():
    server = Visitors([])
    first = Page(server, "chat")
    name = first.tab.visitor.add_upload(VOCABULARY)
    first.tab.store.dispatch(actions.replace_text, "mine")
    second, stranger = Page(server, "chat", visitor=first.tab.visitor.key), Page(server, "chat")
    assert name in second.tab.visitor.tokenizer_list.specs
    assert name not in stranger.tab.visitor.tokenizer_list.specs
    assert second.text != "mine"
    server.close()


def test_a_tokenizer_that_has_to_make_room_is_mentioned():
    six = State(tokenizers=tuple("abcdef"))
    assert actions.inspect(six, None, ["f"]).problems == {}
    crowded = actions.inspect(six, "text", ["new"])
    assert "made room" in crowded.problems["options"]
    assert actions.return_to(crowded, six.entry).tokenizers == six.tokenizers


def test_an_upload_takes_the_senders_number_unless_that_is_taken():
    uploads = Uploads()
    wanted = {b"a": 3, b"b": 3, b"c": 1, b"d": 0}
    stored = [uploads.store({"mine/file": data}, "edited", n) for data, n in wanted.items()]
    assert [upload.title for upload in stored] == ["mine #3", "mine #4", "mine", "mine #5"]
    error = f"{stored[0].folder / 'mine' / 'file'}: it is empty."
    assert uploads.without_temporary_folder(error) == "mine #3/file: it is empty."
    uploads.clear()


def test_an_edited_template_keeps_its_tokenizer_after_back_and_without_its_upload():
    before = State(page="chat")
    edit = {"chat_template": "Mine", "chat_template_of": "upload:0123/model"}
    state = replace(actions.go_to(before, "lint"), controls=edit)
    assert actions.return_to(state, before.entry).controls == edit
    assert actions.forget_uploads(state).controls == edit
