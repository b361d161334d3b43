"""Files in one folder describe different tokenizers, so the ids depend on which is read."""

from tokviz.analysis.chat.source import read_source
from tokviz.analysis.diff.changes.change import Change
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.probes import general, targeted
from tokviz.analysis.diff.search import search_causes
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import UNDECIDED, Findings, Rule
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.config_files import CONFIG, ConfigFiles
from tokviz.model.definition import Stage
from tokviz.runtime.wording import listing

_MOST_SPECIAL_TOKENS = 20
RULE = Rule(
    "files-disagree",
    "warning",
    "The ids depend on which file a loader happens to read.",
    "Write all the files from one tokenizer, or delete those that are not the truth.",
    UNDECIDED,
)


def check(context: Context) -> Findings:
    yield from map(RULE.finding, context.file.info.config_conflicts)
    in_file, in_model = context.backend.definition, context.model.definition
    lost = [t for t in in_file.added if t not in in_model.added] if in_file and in_model else []
    if lost and context.file.info.format == "huggingface":
        yield RULE.finding(f"{CONFIG} leaves out {listing(lost)}, which AutoTokenizer then lacks.")
    if config_files := context.backend.config_files:
        yield from _overridden_template(config_files)
    for other in context.other_files:
        if isinstance(other, TokenizerHandle):
            yield from _disagreements(other, context.file)


def _overridden_template(config_files: ConfigFiles) -> Findings:
    """Report templates in the config that differ, in more than layout, from those in files."""
    in_config = config_files.templates_in_config
    differing = [
        template.file
        for name, template in config_files.templates.items()
        if in_config
        and template.value != (other := in_config.get(name, ""))
        and read_source(template.value).tree != read_source(other).tree
    ]
    if differing:
        yield RULE.finding(
            f"The chat_template in {CONFIG} differs from {listing(differing)}.",
            consequence="transformers goes by the file and llama.cpp's converter by the key, so a "
            "GGUF file of this model writes other prompts.",
            remedy="Keep the template that the model was trained with, and delete the other.",
        )


def _disagreements(other: TokenizerHandle, loaded: TokenizerHandle) -> Findings:
    """Report one cause for each stage at which two tokenizer files differ.

    Only what both files record counts: a template or a decoder is often in just one, and the
    pipeline of a bare vocabulary is an assumption.
    """
    pair = TokenizerPair.of(other.backend, loaded.backend, (other.origin, loaded.origin))
    texts = general.everyday()
    if other.assumptions or loaded.assumptions:
        stages = {Stage.MODEL, Stage.IDS}
        changes = [change for change in pair.listed_changes if _changes_the_tables(pair, change)]
        if not (changes or pair.unrelated) or pair.identical:  # A proof takes seconds.
            return
        for change in changes:
            texts += targeted.direct_probes(change, pair.surfaces)
    else:
        stages = set(Stage) - {Stage.POST_PROCESSOR, Stage.DECODER}
        texts += [f"a{piece.spelling}b" for piece in loaded.info.specials[:_MOST_SPECIAL_TOKENS]]

    old, new = (handle.file and handle.file.name for handle in (other, loaded))
    causes = search_causes(pair, texts).causes.values()
    for cause in {cause.stage: cause for cause in causes if cause.stage in stages}.values():
        # There is no text to inspect: Inspect would show only the loaded file's side.
        message = f"{old} (old) and {new} (new) disagree. {cause.summary}"
        yield RULE.finding(message, cause.witness or None)


def _changes_the_tables(pair: TokenizerPair, change: Change) -> bool:
    """Tell whether a change is to the ids, or to a piece that is no added token on either side.

    A bare vocabulary holds its added tokens as pieces too, which is no disagreement.
    """
    definitions = filter(None, (pair.old.backend.definition, pair.new.backend.definition))
    added = {token for definition in definitions for token in definition.added}
    return change.stage is Stage.IDS or not added.issuperset(change.affected_pieces)
