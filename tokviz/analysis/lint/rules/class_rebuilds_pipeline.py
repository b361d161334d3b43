"""`AutoTokenizer`'s class replaces steps of `tokenizer.json`, so other loaders differ from it."""

from collections.abc import Iterator
from dataclasses import replace

from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.search import search_causes
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import Finding
from tokviz.analysis.lint.rule import UNDECIDED, Rule
from tokviz.model.backend import Backend
from tokviz.model.definition import Stage
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import ids_in_words, listing, quoted

_STAGES = {Stage.NORMALIZER, Stage.PRE_TOKENIZER, Stage.MODEL, Stage.POST_PROCESSOR, Stage.DECODER}
_STAGE_OF_KEY = {
    **dict.fromkeys(["do_lower_case", "strip_accents", "tokenize_chinese_chars"], Stage.NORMALIZER),
    "add_prefix_space": Stage.PRE_TOKENIZER,
}
"""Where the config contradicts the file in such a key, `files-disagree` reports that stage."""
RULE = Rule(
    "class-rebuilds-pipeline",
    "warning",
    "transformers gives other results than servers and converters that read the file.",
    'If the file is right, set "tokenizer_class" to "PreTrainedTokenizerFast". To see each '
    "difference, compare the folder with transformers:FOLDER.",
    UNDECIDED,
)


def check(context: Context) -> Iterator[Finding | Notice]:
    auto = context.auto_tokenizer
    if auto.why_skipped:
        yield Notice("check-skipped", f"The check {RULE.code} was skipped: {auto.why_skipped}")
    if auto.pipeline is None:
        return
    sides = _untruncated(context.backend), auto.pipeline
    pair = TokenizerPair.of(*sides, (context.file.origin, auto.name))
    conflicts = " ".join(context.file.info.config_conflicts)
    stages = _STAGES - {stage for key, stage in _STAGE_OF_KEY.items() if key in conflicts}
    causes = [cause for cause in search_causes(pair).causes.values() if cause.stage in stages]
    if not causes:
        return
    ids = {c.witness: [s.encode(c.witness, specials=True).tolist() for s in sides] for c in causes}
    causes.sort(key=lambda c: (ids[c.witness][0] == ids[c.witness][1], not c.witness))
    text = causes[0].witness
    if differ := ids[text][0] != ids[text][1]:
        first, second = map(ids_in_words, ids[text])
        effect = f"{quoted(text)} gives {first} from the file, and {second} from AutoTokenizer"
    else:
        first, second = (quoted(side.decode(ids[text][0], True)) for side in sides)
        effect = f"{quoted(text)} decodes as {first} by the file, and {second} by AutoTokenizer"
    changed = listing([*dict.fromkeys(c.stage.replace("_", "-") for c in causes)], len(_STAGES))
    message = f"{auto.name} replaces the {changed} of tokenizer.json: {effect}. {causes[0].summary}"
    yield RULE.finding(message, text or None, severity="warning" if differ else "info")


def _untruncated(backend: Backend) -> Backend:
    """Take off truncation and padding, as transformers does on each call, but keep the template."""
    definition = backend.definition
    if not (backend.info.limits_length and definition and definition.build):
        return backend
    last = definition.steps_of(Stage.POST_PROCESSOR)
    kept = [step for step in last if step["type"] not in ("Truncation", "Padding")]
    steps = {**definition.steps, Stage.POST_PROCESSOR: kept}
    return definition.build(replace(definition, steps=steps))
