"""What one browser tab shows. A state never changes: an action makes a new one."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tokviz.analysis.chat.conversation import EXAMPLE
from tokviz.runtime.samples import topic_samples

ROLES = ("system", "user", "assistant", "tool")

CORPUS_SETTINGS = ("field", "group", "encoding")
"""Each control that names a corpus has its own, as in `data_corpus_field`."""


def _corpus(control: str) -> dict[str, type]:
    return dict.fromkeys([control, *(f"{control}_{name}" for name in CORPUS_SETTINGS)], str)


CONTROLS: dict[str, dict[str, type]] = {
    "inspect": {"inspect_tab": str, "tab_of": str, "pasted_ids": str},
    "vocabulary": {
        "vocabulary_tab": str,
        "vocabulary_of": str,
        "search": str,
        "search_as": str,
        "statuses": list,
        "scripts": list,
        "lengths": list,
        "piece_order": str,
        "piece_descending": bool,
        "piece_page": int,
        "piece": int,
    },
    "chat": {
        "prompt": bool,
        "chat_input": str,
        "chat_json": str,
        "chat_variables": list,
        "chat_colour": str,
        "chat_template": str,
        "chat_template_of": str,
    },
    "regressions": {
        "diff_tab": str,
        "diff_filter": str,
        "diff_changes": list,
        "engine_text": str,
        "engine_ids": str,
        **_corpus("diff_corpus"),
        "history_of": str,
    },
    "lint": {"vocabulary_of": str},
    "data": {
        "vocabulary_of": str,
        **_corpus("data_corpus"),
        "max_len": int,
        "loss": str,
        "data_template": str,
        "data_variables": str,
        "dtype": str,
        "data_file": str,
        "data_row": int,
        "data_code": str,
        "data_token": int,
    },
    "verify": {"verify_check": str},
    "languages": {
        "metric": str,
        "reference": str,
        "ratios_to": str,
        **_corpus("stats_corpus"),
    },
    "edit": {
        "vocabulary_of": str,
        "edit_text": str,
        "edit_fix": list,
        "edit_tokens": str,
        "edit_specials": str,
        "edit_bos": str,
        "edit_eos": str,
        "edit_pad": str,
        "edit_extend": int,
        "edit_marks": bool,
        **_corpus("edit_corpus"),
        **_corpus("edit_keep"),
    },
    "train": {
        "flavor": str,
        "size": int,
        "condition": str,
        **_corpus("train_corpus"),
        **_corpus("dev_corpus"),
    },
}
"""For each page, the controls that its link and its entry in the history hold, with their types.

A page can have others, such as a directory to write to, which no link may set.
"""
PAGES = tuple(CONTROLS)
TOKENIZER_CONTROLS = ("vocabulary_of", "tab_of", "chat_template_of")
"""The controls that name a tokenizer."""
TEXT_BOXES = (
    *("engine_text", "engine_ids", "chat_json", "chat_template"),
    *("data_template", "data_variables"),
    *("edit_text", "edit_tokens", "edit_specials"),
)
"""The controls whose boxes send each change to the store themselves."""

OPENING_TEXT = topic_samples()["welcome"]


def new_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class Options:
    """How to run one tokenizer."""

    bos: bool = False
    eos: bool = False
    preprocess: str = ""
    max_len: int = 0
    assume: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Text:
    """The text on the Inspect page."""

    value: str
    revision: str = field(default_factory=new_id)
    """Stays the same while the editor changes the text. With another, the editor loads it anew."""
    edited: bool = False
    """Whether the editor has changed this revision."""
    focus: int = 0
    """The character at which it last changed."""
    typing: bool = False
    """Whether that change was small, so that more are likely to follow."""


class ChatMessage(NamedTuple):
    id: str
    role: str
    content: str


class Question(NamedTuple):
    """The token about which the user asked "Why this token?"."""

    tokenizer: str
    id: int
    start: int
    repeat: int = 0
    """How many tokens before it have the same id and start."""


EXAMPLE_CHAT = tuple(
    ChatMessage(f"example-{number}", message["role"], message["content"])
    for number, message in enumerate(EXAMPLE)
)


@dataclass(frozen=True)
class State:
    page: str = PAGES[0]
    tokenizers: tuple[str, ...] = ()
    """The names chosen in the sidebar. One that cannot be opened stays, with its options."""
    options: Mapping[str, Options] = field(default_factory=dict)
    """By tokenizer, where they are not the defaults."""
    engine_vocabularies: Mapping[str, str | None] = field(default_factory=dict)
    """For an `exec:` engine, the tokenizer that the user chose to spell its ids."""
    compared: tuple[str, ...] = ()
    """Old and New on the Regressions page. Empty until that is first shown."""
    text: Text = field(default_factory=lambda: Text(OPENING_TEXT))
    specials: bool = True
    yaml: bool = False
    view: Mapping[str, Any] = field(default_factory=dict)
    """The token view's settings that are not its defaults, and its `pin`.

    A pin is a list of the tokenizer's name, the first byte, and the id or, for a loss, None. If
    tokens before it have the same id and start, their number follows.
    """
    messages: tuple[ChatMessage, ...] = EXAMPLE_CHAT
    controls: Mapping[str, Any] = field(default_factory=dict)
    """The values that the user gave to the pages' controls."""
    present: bool = False
    example: str = ""
    """The title of the example that was opened last."""
    question: Question | None = None
    problems: Mapping[str, str] = field(default_factory=dict)
    """The error of the last attempt, by the place where it is shown. See `without_old_problems`."""
    left_out: tuple[str, ...] = ()
    """The parts that the link or the workspace which opened this page did not hold."""

    overwritten: Mapping[str, str] = field(default_factory=dict)
    """What was typed in the controls that a drop has set. Back restores it, on any page."""

    earlier_texts: tuple[Text, ...] = ()
    """The texts that were replaced, the latest last. After a reload, Undo starts from these."""
    earlier_messages: tuple[tuple[ChatMessage, ...], ...] = ()
    entry: str = field(default_factory=new_id)
    """The id of the current entry in the browser's history."""
    history: Mapping[str, "State"] = field(default_factory=dict)
    """The state in which each other entry was left."""

    @property
    def inputs(self) -> tuple[object, ...]:
        """Return what the user has set for the results on any page but Inspect."""
        tokenizers = self.tokenizers, self.options, self.engine_vocabularies, self.compared
        return self.entry, tokenizers, self.messages, self.controls

    def without_old_problems(self, before: "State") -> "State":
        """Drop the errors that came before a change of the inputs, but for the sidebar's."""
        if not self.problems or (self.inputs, self.text) == (before.inputs, before.text):
            return self
        old = {*before.problems.items()}
        kept = [p for p in self.problems.items() if p not in old or p[0] in ("sidebar", "options")]
        return replace(self, problems=dict(kept))

    def options_of(self, tokenizer: str) -> Options:
        return self.options.get(tokenizer, Options())
