"""Run every check."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tokviz.analysis.chat import chat_tokens
from tokviz.analysis.lint import directory, losses, reach, specials
from tokviz.analysis.lint.finding import SEVERITIES, Finding, Lint
from tokviz.analysis.vocabulary import embeddings
from tokviz.loading.handle import TokenizerHandle, open_spec
from tokviz.loading.isolation import run_isolated
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.wording import counted, listing

_SIZE = 8 * limits.MB


def lint(handle: TokenizerHandle, weights: Path | None = None) -> Lint:
    findings = [*_chat(handle), *run_isolated(partial(_check, handle), [handle], _SIZE, slow=True)]
    if weights is not None:
        findings += _weights(embeddings.read_embeddings(handle, weights))
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    notices = [
        notice for notice in handle.info.notices if notice not in handle.info.config_conflicts
    ]
    if handle.spec.command is not None:
        notices.append("An engine shows only ids, so its vocabulary's tokenizer was checked.")
    return Lint(handle.name, findings, notices)


def _check(handle: TokenizerHandle) -> list[Finding]:
    if handle.spec.command is not None:
        if handle.spec.vocabulary is None:
            raise TokvizError(f"{handle.name}: an engine has no vocabulary to check. Name a file.")
        handle = open_spec(handle.spec.vocabulary)
    backend = handle.backend
    with native_errors(f"{handle.origin}: the tokenizer failed during a check"):
        bare = backend.unlimited
        return [
            *losses.missing_bytes(bare),
            *losses.fallback_pieces(bare),
            *losses.round_trip(bare),
            *specials.claims(backend),
            *specials.padding_token(backend),
            *specials.finishing(backend),
            *specials.dropout(backend),
            *reach.numbering(backend),
            *directory.other_files(handle),
            *reach.unreachable(bare, reach.unreached(bare)),
            *specials.typed_specials(bare),
        ]


def _chat(handle: TokenizerHandle) -> Iterator[Finding]:
    if not handle.info.chat_template:
        return
    try:
        result = chat_tokens.chat(handle, chat_tokens.EXAMPLE[:1])
    except TokvizError as error:
        consequence = "Even a chat of one message cannot be rendered."
        yield Finding("chat-template-fails", "warning", str(error), consequence, "Correct it.")
        return
    if result.doubled_bos:
        yield specials.doubled_bos(result.doubled_bos, result.result.text)


def _weights(audit: embeddings.EmbeddingReport) -> Iterator[Finding]:
    if audit.rows != audit.ids:
        short = audit.rows < audit.ids
        yield Finding(
            "embedding-rows",
            "error" if short else "info",
            f"{audit.matrix} has {audit.rows:,} rows, and the tokenizer {audit.ids:,} ids.",
            "The highest ids crash the model." if short else "The spare rows decode to nothing.",
            "Resize the embeddings." if short else "None: rows are often padded for speed.",
        )
    if candidates := audit.candidates:
        first = candidates[0].piece.bytes.decode()
        yield Finding(
            "under-trained-token",
            "info",
            f"By {audit.indicator}, {counted(len(candidates), 'token')} may be under-trained: "
            f"{listing([candidate.piece.spelling for candidate in candidates], 30)}.",
            "A model may be unable to repeat such a token, and can derail on it.",
            "Prompt the model to repeat each, and keep those that fail out of its input.",
            first,
        )
