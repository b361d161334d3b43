"""Some ids have no row in the model's embeddings, and crash it. Spare rows are only padding."""

import re
from collections.abc import Iterator

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import Finding
from tokviz.analysis.lint.rule import IN_WEIGHTS, Findings, Rule
from tokviz.model.config_files import MODEL_CONFIG, ConfigFiles
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted, listing

_PLACEHOLDER = re.compile(r"[<\[].*(mask|image|audio|video|vision).*[>\]]", re.IGNORECASE)
"""Published models lack rows for such tokens, which a processor replaces or only training uses."""
RULE = Rule(
    "embedding-rows",
    "error",
    "The highest ids crash the model.",
    "Resize the embeddings.",
    IN_WEIGHTS,
)
_IN_GGUF = RULE._replace(
    consequence="llama.cpp refuses to load the model.",
    remedy="Give the model a row for each token, save it with its tokenizer, and convert it again.",
)
_NOT_CHECKED = Notice(
    "embedding-rows-not-checked",
    "The embeddings' rows were not checked: this file's header does not give the shape of "
    "token_embd.weight. In a split model, that can be in another part.",
)


def check(context: Context) -> Iterator[Finding | Notice]:
    if report := context.embeddings:
        message = f"{report.matrix} has {report.rows:,} rows, and the tokenizer {report.ids:,} ids."
        if report.rows < report.ids:
            yield RULE.finding(message)
        elif report.rows > report.ids:
            spare, remedy = (
                "The spare rows decode to nothing.",
                "None: rows are often padded for speed.",
            )
            yield RULE.finding(message, severity="info", consequence=spare, remedy=remedy)
    elif (rows := context.file.info.embedding_rows) is not None:
        if not rows:
            yield _NOT_CHECKED
        elif rows != (ids := context.file.info.vocab_size):
            message = f"token_embd.weight has {rows:,} rows, and the tokenizer {ids:,} ids."
            yield _IN_GGUF.finding(message)
    elif config_files := context.backend.config_files:
        yield from _beyond_vocab_size(context, config_files)


def _beyond_vocab_size(context: Context, config_files: ConfigFiles) -> Findings:
    size = config_files.file(MODEL_CONFIG).get("vocab_size")
    if type(size) is not int or not (beyond := [p for p in context.model.pieces if p.id >= size]):
        return
    stated = {token.content for token in (*config_files.added, *config_files.named_tokens.values())}
    # A class can add tokens of its own, which no text of its users holds.
    own = (
        p for p in beyond if p.spelling in stated or context.backend.find(p.spelling) is not None
    )
    in_use = [piece for piece in own if not _PLACEHOLDER.fullmatch(piece.spelling)]
    first = (in_use or beyond)[0]
    example = first.surface.decode(errors="ignore") or None
    yield RULE.finding(
        f"{MODEL_CONFIG} has a vocab_size of {size:,}, which leaves {counted(len(beyond), 'id')} "
        f"without a row: {listing([f'{piece.spelling} ({piece.id})' for piece in beyond])}.",
        example,
        context.giving([example], first.id),
        severity="error" if in_use else "warning",
        consequence="Such an id crashes the model, if it is ever looked up in the embeddings.",
        remedy=f"Resize the embeddings to at least {beyond[-1].id + 1:,} rows, and save the model "
        "again.",
    )
