"""A chat template writes a marker that the tokenizer spells out in pieces.

Example: in a GGUF file whose `<|im_start|>` has the normal token type, llama.cpp never matches it,
and the model gets `<`, `|`, `im`, `_`, `start`, `|` and `>` in its place.
"""

import re
from collections.abc import Iterator
from functools import partial

from tokviz.analysis.chat.control_tokens import TAG
from tokviz.analysis.chat.conversation import Conversation
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import RETRAINING, Findings, Rule
from tokviz.analysis.lint.trial import Trial
from tokviz.model.backend import Backend
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.wording import listing

_LOOKS_LIKE_A_TOKEN = re.compile(r"<[|｜].*|.*[|｜]>|<\w+_of_\w+>|</?s>|<[be]os>")
"""Other tags, such as `<tool_call>` and `[INST]`, are plain text to many models by design."""
_SHORTEST_PIECE = 6
"""A shorter tag, such as `<br>`, can be an ordinary piece of a vocabulary."""
_MOST_LISTED = 6
RULE = Rule(
    "marker-not-token",
    "error",
    "The model was trained on one token there, and gets a row of others.",
    "Make it an added token that is matched anywhere in a text, with split_special_tokens off.",
    RETRAINING,
)
_IN_GGUF = RULE._replace(remedy="Convert the model again, so that its token type is control.")
_ABSENT = RULE._replace(
    severity="warning",
    consequence="Unless the model was trained so, the template is another model's. Generation "
    "cannot stop on such a marker by its id, and any text can forge it.",
    remedy="Use the model's own template, or add the markers as special tokens and train them.",
)


def check(context: Context) -> Findings:
    for trial in context.trials:
        model, seen = context.model, set[str]()
        split: dict[str, Conversation] = {}
        for conversation, rendering in trial.tried:
            if new := _markers(context, rendering.text or "") - seen:
                seen |= new
                for marker in _split(model, rendering.text or "", new):
                    split.setdefault(marker, conversation)
        known = [marker for marker in split if model.find(marker) is not None]
        absent = [marker for marker in split if marker not in known]
        unmatched = _IN_GGUF if context.file.info.format == "gguf" else RULE
        for rule, markers, fact in (
            (unmatched, known, "which the vocabulary has, but the tokenizer spells out in pieces"),
            (_ABSENT, absent, "which the vocabulary lacks, and the tokenizer spells out in pieces"),
        ):
            if not markers:
                continue
            first = markers[0]
            chat = trial.shrunk(split[first], partial(_splits, trial, model, first))
            shown = context.showing([first, f"a{first}b"], partial(_lacks, first))
            message = f"{trial.subject} writes {listing(markers, _MOST_LISTED)}, {fact}."
            yield rule.finding(message, trial.render(chat).text, shown, conversation=chat)


def _markers(context: Context, text: str) -> set[str]:
    def is_marker(tag: str) -> bool:
        is_known = len(tag) >= _SHORTEST_PIECE and context.model.find(tag) is not None
        return is_known or bool(_LOOKS_LIKE_A_TOKEN.fullmatch(tag))

    # BOS and EOS can have any spelling.
    named = [token for token in context.file.info.named_tokens.values() if token in text]
    return {*filter(is_marker, TAG.findall(text)), *(t for t in named if len(t.strip()) > 2)}


def _split(model: Backend, text: str, markers: set[str]) -> Iterator[str]:
    """Yield each of the markers that the text has more often than its tokens do."""
    ids = model.encode(text, specials=False).tolist()
    spellings = "\0".join(model.piece_or_placeholder(id).spelling for id in ids)
    for marker in sorted(markers, key=text.find):
        if spellings.count(marker) < text.count(marker):
            yield marker


def _splits(trial: Trial, model: Backend, marker: str, conversation: Conversation) -> bool:
    return any(_split(model, trial.render(conversation).text or "", {marker}))


def _lacks(marker: str, result: Tokenization) -> bool:
    return not any(marker in token.piece for token in result.tokens)
