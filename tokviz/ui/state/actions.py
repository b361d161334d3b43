"""Every way in which a tab's state can change. Each action is a pure function of the state.

Two rules hold for all of them. An action that replaces the text or the chat messages keeps the old
ones for Undo. An action that takes the user elsewhere first records where they were, for Back.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tokviz.model.text import replace_surrogates
from tokviz.runtime import limits
from tokviz.ui.state import corpora, uploads
from tokviz.ui.state.state import (
    CONTROLS,
    CORPUS_SETTINGS,
    EXAMPLE_CHAT,
    OPENING_TEXT,
    TEXT_BOXES,
    TOKENIZER_CONTROLS,
    ChatMessage,
    Options,
    Question,
    State,
    Text,
    new_id,
)
from tokviz.ui.state.workspace import Workspace

Action = Callable[[State], State]

_SMALL_EDIT = 200
"""In characters. A smaller edit counts as typing."""
_MOST_KEPT = 100
"""How many texts, conversations and history entries are kept."""
_KEPT_CHARACTERS = 3 * limits.TEXT_BYTES
_OF_A_CORPUS = {
    "data_corpus": ("dtype", "data_file", "data_row", "data_code", "data_token"),
    "stats_corpus": ("reference",),
}
"""Besides `CORPUS_SETTINGS`, the controls that mean nothing for another corpus."""
_PASTED = (*TEXT_BOXES, "pasted_ids")
"""The controls that hold work, which Back never empties."""


# The text


def edit_text(state: State, revision: str, start: int, end: int, insert: str) -> State:
    """Apply one splice from the editor. Positions are UTF-16 code units, as in JavaScript.

    If the text was replaced while the splice was on its way, it goes to the text kept for Undo.
    """
    if revision != state.text.revision:
        earlier = list(state.earlier_texts)
        for place in reversed(range(len(earlier))):
            if earlier[place].revision == revision:
                earlier[place] = _spliced(earlier[place], start, end, insert)
                break
        return replace(state, earlier_texts=tuple(earlier))
    old, text = state.text, _spliced(state.text, start, end, insert)
    if len(text.value) > limits.TEXT_BYTES:
        return replace(state, text=replace(old, revision=new_id()))
    if end - start >= min(_SMALL_EDIT, max(len(old.value), 1)):
        state = _keep_text(state)
    if pin := state.view.get("pin"):
        unchanged_bytes = len(text.value[: text.focus].encode(errors="surrogatepass"))
        if unchanged_bytes <= pin[1]:
            state = set_view(state, {"pin": None})
    return replace(state, text=text, question=None)


def replace_text(state: State, value: str) -> State:
    if value == state.text.value:
        return state
    state = set_view(_keep_text(state), {"pin": None})
    return replace(state, text=Text(value), question=None)


def take_saved_text(state: State, value: str, revision: str) -> State:
    """Take the text that a reloaded page had, since its last keystrokes may not have come.

    If the text was replaced before the page learned of it, that stands, and this goes to Undo.
    """
    kept = [text for text in state.earlier_texts if text.revision == revision]
    if revision == state.text.revision or not kept:
        return replace_text(state, value)
    if kept[-1].value == value:
        return state
    return replace(_keep_text(replace(state, text=Text(value, edited=True))), text=state.text)


def _spliced(text: Text, start: int, end: int, insert: str) -> Text:
    codec = "utf-16-le", "surrogatepass"
    units = text.value.encode(*codec)
    head, tail = units[: 2 * start], units[2 * end :]
    value = (head + insert.encode(*codec) + tail).decode(*codec)
    typing = max(len(insert), end - start) < _SMALL_EDIT
    return Text(value, text.revision, True, len(head.decode(*codec)), typing)


def _keep_text(state: State) -> State:
    texts = [*state.earlier_texts, state.text][-_MOST_KEPT:]
    while sum(len(text.value) for text in texts) > _KEPT_CHARACTERS:
        del texts[0]
    return replace(state, earlier_texts=tuple(texts))


# The chat messages


def edit_message(state: State, id: str, **changes: str) -> State:
    """Change a message's `role` or `content`, in the conversation kept for Undo if it is gone."""

    def edited(messages: tuple[ChatMessage, ...]) -> tuple[ChatMessage, ...]:
        return tuple(m._replace(**changes) if m.id == id else m for m in messages)

    changes = {key: replace_surrogates(value)[0] for key, value in changes.items()}
    if any(message.id == id for message in state.messages):
        return replace(state, messages=edited(state.messages))
    kept = state.earlier_messages
    return replace(state, earlier_messages=(*kept[:-1], *map(edited, kept[-1:])))


def add_message(state: State) -> State:
    role = "assistant" if state.messages and state.messages[-1].role == "user" else "user"
    return replace(state, messages=(*state.messages, ChatMessage(new_id(), role, "")))


def remove_message(state: State, id: str) -> State:
    return _replace_messages(state, tuple(m for m in state.messages if m.id != id))


def undo_messages(state: State) -> State:
    """Bring the last conversation back. The present one is kept, behind all the others."""
    if not state.earlier_messages:
        return state
    *kept, last = state.earlier_messages
    return replace(state, messages=last, earlier_messages=(state.messages, *kept))


def _replace_messages(state: State, messages: tuple[ChatMessage, ...]) -> State:
    if [m[1:] for m in messages] == [m[1:] for m in state.messages]:
        return state
    kept = (*state.earlier_messages, state.messages)[-_MOST_KEPT:]
    return replace(state, messages=messages, earlier_messages=kept)


# The tokenizers


def choose_tokenizers(state: State, names: Iterable[str]) -> State:
    return replace(state, tokenizers=tuple(dict.fromkeys(names))[: limits.SIDE_BY_SIDE])


def add_tokenizers(state: State, names: Sequence[str]) -> State:
    chosen = choose_tokenizers(state, [*state.tokenizers, *names])
    no_room = "Six tokenizers is the limit. This one is in the list above: remove one to show it."
    return report(chosen, "sidebar", "" if set(names) <= set(chosen.tokenizers) else no_room)


def forget_uploads(state: State) -> State:
    def is_upload(name: object) -> bool:
        return isinstance(name, str) and name.startswith(uploads.PREFIX)

    for control in corpora.CONTROLS:
        if is_upload(state.controls.get(control)):
            state = choose_corpus(state, control, None)
    named = (*TOKENIZER_CONTROLS, "history_of")
    gone = [control for control in named if is_upload(state.controls.get(control))]
    gone = [control for control in gone if control != "chat_template_of"]  # Or the edit would move.
    return replace(
        choose_tokenizers(state, [name for name in state.tokenizers if not is_upload(name)]),
        compared=() if any(map(is_upload, state.compared)) else state.compared,
        controls=_updated(state.controls, dict.fromkeys(gone)),
    )


def set_options(state: State, tokenizer: str, **changes: Any) -> State:
    options = replace(state.options_of(tokenizer), **changes)
    return _with_options(report(state, "options", ""), {tokenizer: options})


def set_engine_vocabulary(state: State, engine: str, vocabulary: str | None) -> State:
    return replace(state, engine_vocabularies={**state.engine_vocabularies, engine: vocabulary})


def compare(state: State, old: str, new: str) -> State:
    return replace(state, compared=(old, new))


def _with_options(state: State, changes: Mapping[str, Options]) -> State:
    merged = {**state.options, **changes}
    return replace(state, options={k: v for k, v in merged.items() if v != Options()})


# The controls


def set_control(state: State, name: str, value: object) -> State:
    """Set a page's control. None takes it back to its default."""
    if isinstance(value, str):
        value = replace_surrogates(value)[0]
    return replace(state, controls=_updated(state.controls, {name: value}))


def choose_corpus(state: State, control: str, name: str | None) -> State:
    """Choose a corpus, and drop what was set for the last one.

    Fields that were typed before any corpus of the user's was chosen are meant for this one.
    """
    before = state.controls.get(control)
    if name == before:
        return state
    has_own_fields = before is not None and before not in corpora.BUILT_IN
    dropped = [f"{control}_{setting}" for setting in CORPUS_SETTINGS] * has_own_fields
    dropped += _OF_A_CORPUS.get(control, ())
    state = replace(state, controls=_updated(state.controls, dict.fromkeys(dropped)))
    return set_control(state, control, name)


def set_specials(state: State, on: bool) -> State:
    return replace(state, specials=on)


def set_yaml(state: State, on: bool) -> State:
    return replace(state, yaml=on)


def present(state: State, on: bool) -> State:
    return replace(state, present=on)


def set_view(state: State, changes: Mapping[str, object]) -> State:
    """Change settings of the token view. None takes one back to its default."""
    return replace(state, view=_updated(state.view, changes))


def ask(state: State, question: Question | None) -> State:
    return replace(state, question=question)


def report(state: State, place: str, problem: str) -> State:
    """Show an error at a place in the app or, with an empty one, clear it."""
    return replace(state, problems=_updated(state.problems, {place: problem or None}))


def _updated(values: Mapping[str, Any], changes: Mapping[str, object]) -> dict[str, Any]:
    return {key: value for key, value in {**values, **changes}.items() if value is not None}


# Going elsewhere


def go_to(state: State, page: str) -> State:
    return state if page == state.page else replace(new_entry(state), page=page)


def inspect(state: State, text: str | None, names: Sequence[str], alone: bool = False) -> State:
    """Show a text on the Inspect page, as the page that found it had it tokenized.

    That is with the template's tokens, and no option but the assumptions. The named tokenizers
    come first, and unless they are to be `alone` the others stay. With no text, the user's stays.
    """
    state = replace(new_entry(state), page="inspect")
    wanted = names if alone else [*names, *state.tokenizers]
    state = choose_tokenizers(state, wanted)
    notes = []
    if set(wanted) - set(state.tokenizers):
        notes.append(
            "Only six tokenizers fit, so the last of yours made room. Back restores yours."
        )
    if text is None:
        return report(state, "options", " ".join(notes))
    plain = {name: Options(assume=state.options_of(name).assume) for name in names}
    if any(state.options_of(name) != options for name, options in plain.items()):
        notes.append("Options were switched off, to show what that page found. Back restores them.")
    state = report(state, "options", " ".join(notes))
    return replace(replace_text(_with_options(state, plain), text), specials=True, yaml=False)


def show(state: State, page: str, controls: Mapping[str, object]) -> State:
    """Open something on a page. Back restores what the controls held, even on the same page."""
    typed = {
        name: state.controls[name] for name in controls.keys() & state.controls.keys() & {*_PASTED}
    }
    return replace(
        new_entry(state), page=page, controls=_updated(state.controls, controls), overwritten=typed
    )


def fix(state: State, code: str) -> State:
    """Go to the Edit page, with the findings of this code among those to fix."""
    codes = [*dict.fromkeys([*state.controls.get("edit_fix", []), code])]
    return set_control(go_to(state, "edit"), "edit_fix", codes)


def open_workspace(state: State, stored: Workspace) -> State:
    """Show what a link, a workspace file or an example holds.

    On its own page, whatever it does not set takes the default, as it had for the sender. The
    other pages keep what the user has there.
    """
    page = stored.page if stored.page in CONTROLS else "inspect"
    state = replace(new_entry(state), page=page, left_out=tuple(stored.left_out))
    if stored.tokenizers:
        state = choose_tokenizers(state, stored.tokenizers)
    if len(stored.compared) >= 2:
        state = compare(state, *stored.compared[:2])
    named = [*stored.tokenizers, *stored.options]
    state = _with_options(state, {name: stored.options.get(name, Options()) for name in named})
    if page == "regressions":  # A comparison uses no option but the assumptions.
        for name in set(stored.compared) - set(named):
            state = set_options(state, name, assume={})

    if stored.text is not None:
        state = replace_text(state, stored.text)
    elif page == "inspect":
        state = replace_text(state, "" if "text" in stored.left_out else OPENING_TEXT)
    if stored.messages is not None:
        messages = [ChatMessage(new_id(), m["role"], m["content"]) for m in stored.messages]
        state = _replace_messages(state, tuple(messages))
    elif page == "chat":
        state = _replace_messages(state, () if "messages" in stored.left_out else EXAMPLE_CHAT)

    controls = _updated(state.controls, dict.fromkeys(CONTROLS[page]) | stored.controls)
    return replace(
        state,
        controls=controls,
        specials=stored.specials,
        yaml=stored.yaml,
        view=stored.view,
        present=stored.present,
        example=stored.example,
    )


def open_example(state: State, example: Workspace) -> State:
    return open_workspace(state, replace(example, present=state.present))


def return_to(state: State, entry: str) -> State:
    """Show a history entry as it was left, after the browser's Back or Forward.

    Work on another page is not taken back: its controls, messages and typed text stay.
    """
    if entry == state.entry or entry not in state.history:
        return state
    then, overwritten = state.history[entry], state.overwritten
    state = new_entry(state)
    if then.page == "inspect" or not state.text.edited:
        if then.text.value != state.text.value:
            state = replace_text(state, then.text.value)
            state = replace(state, text=replace(state.text, edited=then.text.edited))
        state = replace(state, view=then.view, specials=then.specials, yaml=then.yaml)
    if then.page == "chat":
        state = _replace_messages(state, then.messages)
    controls = {
        name: then.controls.get(name)
        for name in CONTROLS[then.page]
        if name not in _PASTED or then.controls.get(name)
    }
    if "chat_template" not in controls:  # An edited template stays with its tokenizer.
        controls.pop("chat_template_of", None)
    return replace(
        state,
        entry=entry,
        history={id: left for id, left in state.history.items() if id != entry},
        page=then.page,
        tokenizers=then.tokenizers,
        options=then.options,
        engine_vocabularies=then.engine_vocabularies,
        compared=then.compared if then.page == "regressions" else state.compared,
        controls=_updated(state.controls, {**overwritten, **controls}),
        overwritten=then.overwritten,
        example=then.example,
        left_out=then.left_out,
    )


def in_entry(state: State, entry: str, action: Action) -> State:
    """Apply an action that the user took in a history entry, which they may since have left."""
    if entry in state.history:
        state = replace(state, history={**state.history, entry: action(state.history[entry])})
    return action(state)


def new_entry(state: State) -> State:
    """Record the state under its history entry, and start a new entry."""
    left = replace(state, history={}, earlier_texts=(), earlier_messages=())
    entries = [*state.history.items(), (state.entry, left)][-_MOST_KEPT:]
    while (
        sum({id(e.text.value): len(e.text.value) for _, e in entries}.values()) > _KEPT_CHARACTERS
    ):
        del entries[0]
    return replace(
        state,
        entry=new_id(),
        history=dict(entries),
        question=None,
        problems={},
        left_out=(),
        overwritten={},
    )
