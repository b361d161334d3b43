"""The app's four promises, held against any order of edits, clicks, delays and reloads.

1. What is shown or saved belongs to what is on screen, or is marked as working.
2. Nothing typed or uploaded is lost.
3. Back returns to where the user was.
4. The recipient sees what the sender saw, or is told what is missing.
"""

import json
from dataclasses import replace
from functools import cache

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import tokviz
from tests.ui.state.page_model import Page
from tokviz.runtime.resources import DEMOS
from tokviz.ui.state import actions, exports, sharing
from tokviz.ui.state.state import CONTROLS, PAGES
from tokviz.ui.state.visitors import Visitors
from tokviz.ui.widgets.examples import EXAMPLES

NAMES = ["bytes", "demo:bpe", "demo:chat"]
UPLOAD = {f"mine/{file.name}": file.read_bytes() for file in (DEMOS / "char").iterdir()}
LONG = "a long line 🦙\r\n" * 600  # Too long for a link, and first shown as an excerpt.

SHORT = st.text("ab é\r\n🦙", max_size=4)
TEXTS = st.one_of(SHORT, SHORT.map(lambda text: text + LONG))
FILTERS = st.sampled_from(
    [
        ("inspect", "inspect_tab", "Copy ids"),
        ("vocabulary", "search", "é&="),
        ("vocabulary", "statuses", ["special"]),
        ("vocabulary", "vocabulary_tab", "Embeddings"),
        ("lint", "vocabulary_of", "bytes"),
        ("languages", "metric", "premium"),
        ("regressions", "diff_tab", "Vocabulary diff"),
    ]
)


@cache
def native(name):
    return tokviz.load("demo:char" if name.startswith("upload:") else name)


def ids_of(state, name):
    bos = state.options_of(name).bos
    return native(name).inspect(state.text.value, bos=bos, specials=state.specials).ids


def on_screen(state):
    """Return what the user sees of a state."""
    seen = {
        "page": state.page,
        "tokenizers": state.tokenizers,
        "options": [state.options_of(name) for name in state.tokenizers],
        "controls": {name: state.controls.get(name) for name in CONTROLS[state.page]},
    }
    if state.page == "inspect":
        seen |= {"text": state.text.value, "view": dict(state.view), "specials": state.specials}
    if state.page == "chat":
        seen["messages"] = [(message.role, message.content) for message in state.messages]
    return seen


class Promises(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.servers = [Visitors([])]
        self.page = Page(self.servers[0])
        self.typed = None
        """The editor's text after the last keystroke."""
        self.message = None
        self.upload = None
        self.left = {}
        """What was on screen when each history entry was left."""

    def teardown(self):
        for server in self.servers:
            server.close()

    def click(self, action, *args, **kwargs):
        """Press one of Streamlit's controls. The page holds a click until its actions are in."""
        self.page.sync()
        self.leave()
        self.page.tab.store.dispatch(action, *args, **kwargs)

    def leave(self):
        self.left[self.page.state.entry] = on_screen(self.page.state)

    def recipient(self, *address):
        self.servers.append(Visitors([]))
        return Page(self.servers[-1], *address)

    # The user

    @precondition(lambda self: self.page.header["page"] == "inspect")
    @rule(start=st.integers(0, 4), length=st.sampled_from([0, 1, 10**6]), insert=TEXTS)
    def type(self, start, length, insert):
        self.page.type(start, start + length, insert)
        self.typed = self.page.text

    @precondition(lambda self: self.page.header["page"] == "chat" and self.page.state.messages)
    @rule(content=TEXTS)
    def edit_a_message(self, content):
        self.page.sync()
        if self.page.state.page == "chat" and self.page.state.messages:
            self.message = f"mine {content}"
            id = self.page.state.messages[0].id
            self.page.send(type="edit_message", id=id, value=self.message)

    @precondition(lambda self: self.page.state.messages)
    @rule()
    def remove_a_message(self):
        self.click(actions.remove_message, self.page.state.messages[0].id)

    @rule(page=st.sampled_from([*PAGES, "inspect", "chat"]))
    def follow_a_link_of_the_navigation(self, page):
        self.page.sync()
        self.leave()
        self.page.send(type="go_to", page=page)

    @rule(control=FILTERS)
    def set_a_filter(self, control):
        page, name, value = control
        self.follow_a_link_of_the_navigation(page)
        self.click(actions.set_control, name, value)

    @rule(names=st.lists(st.sampled_from(NAMES), min_size=1, max_size=3))
    def choose_tokenizers(self, names):
        self.click(actions.choose_tokenizers, names)

    @rule(bos=st.booleans(), specials=st.booleans())
    def set_options(self, bos, specials):
        self.click(actions.set_options, "demo:bpe", bos=bos)
        self.click(actions.set_specials, specials)

    @rule(byte=st.integers(0, 3), id=st.sampled_from([None, 97]), pieces=st.booleans())
    def pin(self, byte, id, pieces):
        self.page.sync()
        pin = [self.page.state.tokenizers[-1], byte, id]
        self.page.send(type="set_view", changes={"pin": pin, "pieces": pieces or None})

    @rule(text=TEXTS, name=st.sampled_from(NAMES), alone=st.booleans())
    def open_in_inspect(self, text, name, alone):
        self.click(actions.inspect, text, [name], alone)

    @rule(text=TEXTS)
    def load_a_sample_while_keystrokes_are_on_their_way(self, text):
        self.page.tab.store.dispatch(actions.replace_text, text)

    @rule(title=st.sampled_from(sorted(EXAMPLES)))
    def open_an_example(self, title):
        self.click(actions.open_example, EXAMPLES[title].workspace)

    @rule()
    def upload_a_tokenizer(self):
        self.upload = self.page.tab.visitor.add_upload(UPLOAD)
        self.click(actions.choose_tokenizers, [self.upload, "bytes"])

    # The network

    @rule(count=st.integers(1, 2))
    def deliver_some_actions(self, count):
        self.page.deliver(count)

    @rule()
    def receive_updates(self):
        self.page.poll()

    @rule()
    def lose_the_connection(self):
        self.page.connect()

    @rule()
    def reload(self):
        self.page.sync()
        before = self.page.state
        self.page.load()
        assert on_screen(self.page.state) == on_screen(before)
        assert (self.page.text, self.page.state.messages) == (before.text.value, before.messages)

    # The promises

    @rule()
    def wait_for_the_tokens(self):
        self.page.settle()
        assert self.page.text == self.page.state.text.value

    @invariant()
    def unmarked_tokens_are_those_of_the_editor(self):
        page = self.page
        if page.is_current and page.header["version"] == page.tab.store.snapshot.version:
            state = page.state
            assert page.painted.text == page.text
            assert page.painted.tokenizers == list(state.tokenizers)
            assert page.painted.counts == [len(ids_of(state, name)) for name in state.tokenizers]

    @rule(then=TEXTS)
    def download_and_type_on(self, then):
        self.page.sync()
        state = self.page.state
        self.page.tab.store.dispatch(actions.replace_text, then)
        self.page.poll()
        assert json.loads(exports.ids_json(self.page.tab, state)) == ids_of(
            state, state.tokenizers[0]
        )

    @invariant()
    def nothing_is_lost(self):
        page, state = self.page, self.page.state
        if self.typed is not None:
            assert self.typed in [page.text, *page.undo]
        if self.message is not None and not page.pending:
            conversations = [state.messages, *state.earlier_messages]
            assert self.message in [m.content for messages in conversations for m in messages]
        if self.upload:
            assert page.tab.visitor.uploads.find(self.upload).read() == UPLOAD

    @rule(steps=st.sampled_from([-1, -1, -2, 1]))
    def go_back_or_forward(self, steps):
        page = self.page
        page.sync()
        if 0 <= page.at + steps < len(page.history):
            self.leave()
            entry = page.history[page.at + steps].entry
            page.travel(steps)
            page.sync()
            assert on_screen(page.state) == self.left[entry]

    @rule()
    def send_the_link(self):
        self.page.sync()
        _, page, query = self.page.history[self.page.at]
        recipient = self.recipient(page, query).state
        sent, received = self.shared_part(self.page.state), on_screen(recipient)
        differing = {part for part in sent if sent[part] != received[part]}
        assert differing <= set(recipient.left_out)

    @rule()
    def send_a_workspace(self):
        self.page.sync()
        file = exports.workspace_file(self.page.tab, self.page.state).encode()
        recipient = self.recipient()
        recipient.tab.store.dispatch(sharing.open_file(recipient.tab.visitor, file, "w"))
        recipient.settle()
        assert on_screen(recipient.state) == self.shared_part(self.page.state)
        if recipient.state.page == "inspect":
            assert recipient.painted.tokenizers == list(self.page.state.tokenizers)

    def shared_part(self, state):
        """Return what is on screen, without a pin on a tokenizer that is not."""
        pin = state.view.get("pin")
        if pin and pin[0] not in state.tokenizers:
            state = replace(state, view={k: v for k, v in state.view.items() if k != "pin"})
        return on_screen(state)


TestPromises = Promises.TestCase
TestPromises.settings = settings(max_examples=settings().max_examples // 2, stateful_step_count=30)
