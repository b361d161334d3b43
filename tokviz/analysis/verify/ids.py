"""The check `ids`: texts get the same ids. `diff` searches, and this names what it finds."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate

from tokviz.analysis.diff import report
from tokviz.analysis.diff.conversion import Conversion
from tokviz.analysis.diff.outputs import Aspect, Codebook, TokenizerRunner
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.result import Cause, Diff
from tokviz.analysis.diff.search import search_causes
from tokviz.analysis.diff.shrinking import shrink, simplest_and_sample, simplest_first
from tokviz.analysis.diff.symptoms import SHIFTED_IDS, UNEXPLAINED, diagnose
from tokviz.analysis.verify.llama_cpp import LlamaCpp, llama_cpp_of
from tokviz.analysis.verify.remedies import Kind, gguf_keys
from tokviz.analysis.verify.result import Check, Failure
from tokviz.analysis.verify.targets import Target
from tokviz.model.backend import Backend
from tokviz.model.definition import Stage
from tokviz.model.piece import PieceKind
from tokviz.runtime.wording import counted, quoted

OWN_BEHAVIOUR = "This is llama.cpp's own behaviour, and no fault of the conversion."
_MOST_KEPT = 50
_PIECES_PER_TEXT, _MOST_LONG_TEXTS = 200, 2
_SIDE = re.compile(r"\b([Tt]he) (old|new) one\b")
_FILE_AGREES = (
    " It agrees with the folder's own tokenizer file here, from which transformers 5 departs."
)


def check(target: Target, compared: Diff | None, own_texts: Iterable[list[str]]) -> Check:
    """Search for a text that differs, and then try the user's `own_texts`, batch by batch.

    `compared` is the diff with a target that is files.
    """
    if target.program and not target.program.gives_ids:
        step = "Name the GGUF file as a target too."
        return Check.skipped("ids", target.name, f"{target.kind} gives no ids.", step)
    if compared and compared.verdict == "identical":
        return target.conclude("ids", "proven", "The definitions are equivalent.")
    total, differing, shortest = 0, 0, list[str]()
    for texts in own_texts:
        found = target.isolated(_with_other_ids, texts)
        total, differing = total + len(texts), differing + len(found)
        shortest = simplest_first([*shortest, *found])[:_MOST_KEPT]
    causes = compared and [c for c in compared.causes if is_about_ids(c)]
    failures, tried, is_cut_short = target.isolated(_failures, causes, shortest)
    summary = (
        f"{counted(tried, 'text')} get the same ids" if tried else "No text that was tried differs"
    )
    summary += f", and so do your {total:,}." if total else "."
    if is_cut_short:
        summary += (
            " It was too slow for all the probes, so each piece was then tried in long texts."
        )
    if target.is_llama_cpp:
        summary += " Characters after Unicode 15.1, which llama.cpp does not know, were left out."
    if total:
        count = f" Of your {counted(total, 'text')}, {differing:,} differ."
        failures = [with_remark(failure, count) for failure in failures]
    return target.conclude("ids", target.basis, summary, failures)


def is_about_ids(cause: Cause) -> bool:
    return cause.has_witness and not cause.file_only and cause.old.ids != cause.new.ids


def with_remark(failure: Failure, remark: str) -> Failure:
    return failure._replace(cause=replace(failure.cause, summary=failure.cause.summary + remark))


def in_our_terms(summary: str) -> str:
    """Reword one of `diff`'s sentences, which call the model the old one."""
    return _SIDE.sub(lambda m: f"{m[1]} {'model' if m[2] == 'old' else 'target'}", summary)


@dataclass(frozen=True, eq=False)
class _Pair(TokenizerPair):
    """Sets aside the texts that differ by llama.cpp's own behaviour, so that they hide no fault."""

    llama_cpp: LlamaCpp | None = None
    set_aside: dict[str, None] = field(default_factory=dict)

    def with_other_ids(self, texts: list[str], aspect: Aspect) -> list[str]:
        found = super().with_other_ids(texts, aspect)
        if not (found and self.llama_cpp and self.llama_cpp.faithful):
            return found
        due = self.llama_cpp.faithful.encode_batch(found, aspect is Aspect.FINAL_IDS).split()
        rows = zip(found, due, self.new.encode(found, aspect).split(), strict=True)
        own = {text: None for text, a, b in rows if a.tolist() == b.tolist()}
        self.set_aside.update(own)
        return [text for text in found if text not in own]


def _pair_of(target: Target) -> _Pair:
    pair = _Pair.of(target.view, target.handle.backend, (target.model.origin, target.name), True)
    assert isinstance(pair, _Pair)
    old, new = (replace(side, tolerates_failures=True) for side in (pair.old, pair.new))
    return replace(pair, old=old, new=pair.new if target.kind is Kind.ENGINE else new)


def _with_other_ids(target: Target, texts: list[str]) -> list[str]:
    ours, theirs = (_runner(side) for side in (target.view, target.handle.backend))
    rows = (side.encode(texts, Aspect.FINAL_IDS).split() for side in (ours, theirs))
    return [t for t, a, b in zip(texts, *rows, strict=True) if a.tolist() != b.tolist()]


def _runner(backend: Backend) -> TokenizerRunner:
    return TokenizerRunner(backend, "", Codebook(by_spelling=False), False, True)


def _failures(
    target: Target, causes: Sequence[Cause] | None, own_texts: list[str]
) -> tuple[list[Failure], int, bool]:
    """Return the failures, how many texts were tried here, and whether the time ran out.

    `causes` are those of a diff.
    """
    if causes is not None and not own_texts and not (causes and target.is_llama_cpp):
        return [_failure(target, cause) for cause in causes], 0, False
    pair = _pair_of(target)
    if target.is_llama_cpp:
        pair = replace(pair, llama_cpp=llama_cpp_of(target.model))
    search = search_causes(pair)
    if search.ran_out_of_time and not search.causes:
        own_texts = [*own_texts, *_pieces_that_differ(target, pair)]
    found = (search_causes(pair, own_texts).causes if own_texts else {}) | search.causes
    model = target.model.running(target.view)
    shown = [report.with_outputs(cause, model, target.handle) for cause in found.values()]
    failures = [_failure(target, cause) for cause in report.in_pipeline_order(shown)]
    failures += _own_behaviour(target, pair)
    if not failures and (missed := [*own_texts, *(cause.witness for cause in causes or ())]):
        cause = UNEXPLAINED.as_cause("", missed[0])
        failures.append(_failure(target, report.with_outputs(cause, model, target.handle)))
    return failures, search.texts_tried, search.ran_out_of_time


def _pieces_that_differ(target: Target, pair: _Pair) -> list[str]:
    """Try every piece of the model, many to a request. Return a few texts that differ."""
    pieces = (piece for piece in target.view.pieces if piece.kind is PieceKind.NORMAL)
    words = [word for piece in pieces if (word := piece.bytes.decode(errors="ignore"))]
    starts = range(0, len(words), _PIECES_PER_TEXT)
    texts = {"\n".join(part): part for part in (words[n : n + _PIECES_PER_TEXT] for n in starts)}
    found = pair.with_other_ids([*texts], Aspect.FINAL_IDS)[:_MOST_LONG_TEXTS]
    return (
        pair.with_other_ids([w for text in found for w in texts[text]], Aspect.FINAL_IDS) or found
    )


def _failure(target: Target, cause: Cause) -> Failure:
    """Give one of `diff`'s causes the code that its remedy goes by."""
    code, summary, values = "other-ids", in_our_terms(cause.summary), dict[str, str]()
    fit = llama_cpp_of(target.model).fit if target.is_llama_cpp else None
    if cause.key in (UNEXPLAINED.key, SHIFTED_IDS.key):
        cuts = _other_cuts(target, cause)
        code = "pre-tokenizer" if cuts and fit else code
        shift = cause.key == SHIFTED_IDS.key
        summary = summary if shift else cuts or "The target gives the text other ids."
    elif cause.stage == Stage.POST_PROCESSOR and "truncation" not in cause.key:
        code, values = "added-around", gguf_keys(_keys_around(target))
    elif cause.stage == Stage.ADDED_TOKENS:
        code = "token-not-matched"
    elif cause.stage == Stage.PRE_TOKENIZER and fit:
        code = "pre-tokenizer"
    if target.kind in (Kind.TRANSFORMERS, Kind.VLLM) and (file := target.model.backend.in_file):
        summary += _FILE_AGREES * (file.encode(cause.witness, True).tolist() == cause.new.ids)
    if fit:
        nearly = "most nearly as the model does. None of llama.cpp's cuts it just so"
        values |= {
            "pre": fit.names[0],
            "as_the_model": "as the model does" if fit.is_exact else nearly,
        }
    return Failure(replace(cause, key=code, summary=summary), target.remedy(code, **values))


def _keys_around(target: Target) -> dict[str, bool | int]:
    """Return the GGUF keys by which the target would put the model's tokens around a text."""
    ours, theirs = (side.around_a_text() for side in (target.view, target.handle.backend))
    keys: dict[str, bool | int] = {}
    for role, due, found in zip(("bos", "eos"), ours, theirs, strict=True):
        if bool(due) != bool(found):
            keys[f"add_{role}_token"] = bool(due)
        if due and due != found:
            keys[f"{role}_token_id"] = due[0]
    return keys or {"add_bos_token": bool(ours[0])}


def _other_cuts(target: Target, cause: Cause) -> str:
    """Say what a program's tokens show of its pre-tokenizer, which it does not show itself."""
    cut, ours, theirs = cause.old.pre_tokenized, cause.old.tokenization, cause.new.tokenization
    if not (cut and ours and theirs and target.view.info.byte_level):
        return ""
    our_bytes, their_bytes = (
        [r.spans.pieces[row].bytes for row in r.spans.index.tolist()] for r in (ours, theirs)
    )
    if b"".join(our_bytes) != b"".join(their_bytes) or our_bytes == their_bytes:
        return ""
    if {*accumulate(len(word.data) for word in cut.words)} - {*accumulate(map(len, their_bytes))}:
        words = " ".join(quoted(word.data.decode(errors="replace")) for word in cut.words)
        return f"The pre-tokenizers differ: only the model cuts this into {words}."
    return (
        "The target cuts a word where the model does not: its pre-tokenizer differs, or its merges."
    )


def _own_behaviour(target: Target, pair: _Pair) -> list[Failure]:
    """Find a witness for each way in which llama.cpp departs from the model."""
    llama_cpp = pair.llama_cpp
    if not (pair.set_aside and llama_cpp and llama_cpp.faithful):
        return []
    ours, faithful, theirs = pair.old, _runner(llama_cpp.faithful), pair.new

    def shows(text: str, aspect: Aspect, on: Sequence[TokenizerRunner]) -> bool:
        model, *others = (tuple(side.encode([text], aspect).ids.tolist()) for side in (ours, *on))
        return len({*others}) == 1 and model not in others

    found: dict[str, Cause] = {}
    for text in simplest_and_sample(pair.set_aside, simplest=5, others=5):
        aspect = Aspect.PIECES if shows(text, Aspect.PIECES, [faithful]) else Aspect.FINAL_IDS
        witness = shrink(text, partial(shows, aspect=aspect, on=[faithful]))
        if not shows(witness, aspect, [faithful, theirs]):
            witness = shrink(text, partial(shows, aspect=aspect, on=[faithful, theirs]))
        symptom, summary = diagnose(ours, faithful, witness, aspect)
        found.setdefault(symptom.key, symptom.as_cause(in_our_terms(summary), witness))
    return [_of_llama_cpp(target, llama_cpp, cause) for cause in found.values()]


def _of_llama_cpp(target: Target, llama_cpp: LlamaCpp, cause: Cause) -> Failure:
    assert llama_cpp.faithful
    code, summary = "llama-cpp-ids", f"{cause.summary} {OWN_BEHAVIOUR}"
    remedy = target.remedy(code)
    conversion = Conversion.of(target.model.backend, llama_cpp.faithful)
    if conversion and conversion.remark(cause.witness):
        summary += _FILE_AGREES
        fit = llama_cpp.fit_of(llama_cpp.view) if cause.stage == Stage.PRE_TOKENIZER else None
        if fit and fit.is_exact:
            remedy = target.remedy("class-departs", pre=fit.names[0], ignoring=code)
    shown = report.with_outputs(cause, target.model.running(target.view), target.handle)
    return Failure(replace(shown, key=code, summary=summary), remedy)
