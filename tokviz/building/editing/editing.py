"""Edit a tokenizer in a draft, check and compare the draft, and move it into place."""

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from tokviz.analysis.diff.diffing import SEARCH_SIZE
from tokviz.analysis.diff.result import Allowances
from tokviz.analysis.lint.finding import Finding
from tokviz.analysis.lint.linting import lint
from tokviz.building.draft import Draft
from tokviz.building.editing import applying, checking
from tokviz.building.editing.request import Request
from tokviz.building.editing.result import Edit
from tokviz.building.extending.words import count_words
from tokviz.building.written import compare, drafting, name_for, open_copy
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated

_IN_VAIN = "Its remedy was applied, but did not mend it."
_TIME_PER_CHARACTER = 4
"""Learning from a word gets the time limit of encoding it this often."""


def edit(
    source: TokenizerHandle,
    request: Request,
    out: Path | None,
    overwrite: bool = False,
    dry_run: bool = False,
    findings: Sequence[Finding] | None = None,
    with_description: bool = True,
) -> Edit:
    """Write the edited tokenizer into the directory `out`. Without one, it is a dry run.

    `findings` are the source's, if the caller has them. Without `with_description`, only the
    tokenizer's own files and the config files are written.
    """
    request.check()
    with (
        drafting(source, None if dry_run else out, overwrite) as draft,
        ThreadPoolExecutor(1) as pool,  # Lint takes seconds, which learning can use too.
    ):
        before = pool.submit(lambda: lint(source).findings if findings is None else findings)
        asked = [f for f in before.result() if f.code in request.fix] if request.fix else []
        new_tokens, remarks, file = _apply(draft, request, asked)
        edited = open_edited(source, request, draft.folder, name_for(source, out, "edited"), file)
        check = partial(checking.check_ids, source, edited, new_tokens)
        remarks += run_isolated(check, [source, edited], SEARCH_SIZE, slow=True)
        check_tokens = partial(checking.check_reachable, source, edited, request.changes.tokens)
        run_isolated(check_tokens, [source, edited], SEARCH_SIZE, slow=True)
        if request.keep:
            remarks.append(checking.check_kept(source, edited, request.keep))
        result = compare(draft, edited, Allowances(new_tokens=True))
        after = [replace(f, message=draft.as_source(f.message)) for f in lint(edited).findings]
        gone, new = _unmatched(before.result(), after)
        written = draft.publish(with_description)

    remarks += draft.files.notices()
    for corpus in filter(None, (request.corpus, request.keep)):
        remarks += corpus.notices
    return Edit(
        **vars(result),
        written=written,
        file=file,
        role_ids={role: getattr(edited.info, role) for role in request.changes.roles},
        new_tokens=new_tokens,
        remarks=remarks,
        findings_gone=gone,
        findings_new=new,
        not_fixed=[(f, _IN_VAIN if f.fix else f.why_not_fixed) for f in asked if f not in gone],
    )


def open_edited(
    source: TokenizerHandle, request: Request, folder: Path, name: str, file: str
) -> TokenizerHandle:
    """Open the folder that an edit wrote, or the `file` in it that the edit names.

    The source's assumptions still hold only if the edit did no more than fix findings. Any other
    edit writes them into a `tokenizer.json`.
    """
    assume = source.spec.assume if request.changes.is_empty else ()
    return open_copy(source, folder / file, name, assume)


def _apply(draft: Draft, request: Request, to_fix: Sequence[Finding]) -> applying.Applied:
    """Read the corpora, and have a worker change the draft."""
    source, changes = draft.source, request.changes
    words, kept = Counter[str](), Counter[str]()
    if request.corpus:
        words = count_words(request.corpus, source)
    if request.keep and changes.extend:
        kept = count_words(request.keep, source, keep_all=True)
    remedies = [finding.fix for finding in to_fix if finding.fix]
    job = partial(applying.apply, draft, remedies, changes, words, kept)
    size = SEARCH_SIZE + _TIME_PER_CHARACTER * sum(map(len, (*words, *kept)))
    return run_isolated(job, [source], size, slow=True)


def _unmatched(
    before: Sequence[Finding], after: Sequence[Finding]
) -> tuple[list[Finding], list[Finding]]:
    """Return the findings that only the first list has, and those that only the second has.

    A finding's message can change with a count in it. So of those that are left once equal messages
    are paired, two count as the same if their codes and remedies differ only in numbers.
    """
    gone, new = list(before), list(after)
    for key in (
        lambda f: (f.code, f.message),
        lambda f: (f.code, f.severity, re.sub("[0-9,]", "", f.remedy)),
    ):
        for finding in list(gone):
            if match := next((other for other in new if key(other) == key(finding)), None):
                gone.remove(finding)
                new.remove(match)
    return gone, new
