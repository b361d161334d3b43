"""`merges.txt`, and the BPE tokenizer that it makes with a `vocab.json`."""

from collections.abc import Sequence

from tokviz.formats import unread
from tokviz.formats.assumptions import Assumptions
from tokviz.formats.auto.pipeline import CLIP_SPACES, Arguments
from tokviz.formats.bare.builder import TemplateTokens, TokenizerJsonBuilder, lines
from tokviz.formats.file_format import FileFormat, TokenizerFile
from tokviz.formats.huggingface import steps
from tokviz.formats.patterns import CLIP_WORDS, PATTERNS, choose_pattern
from tokviz.model.backend import Backend
from tokviz.model.config_files import ConfigFiles
from tokviz.model.definition import Step
from tokviz.runtime.errors import TokvizError

_WORD_END = "</w>"
_PIPELINES = ["byte-level", "clip", "words", "metaspace"]
_ADD_BOS_AND_EOS = ("layoutlmv3", "luke")
"""Model types whose class tokviz does not know, but which wrap a text as RoBERTa does."""


def open_merges(file: TokenizerFile, ids: dict[str, int]) -> Backend:
    """Open a vocab.json that has these ids as BPE, with the merges.txt beside it."""
    path, config_files, assume = file.path, file.config_files, file.assume
    merges_file = file.companion(FORMAT.name)
    merges_file.check_downloaded()
    merges = _read_merges(merges_file, ids, path.name)
    builder = TokenizerJsonBuilder(path, ids, config_files, "vocab-merges")
    likely = _likely_pipeline(ids), "by its pieces"
    if builder.pipeline:
        is_clip = builder.pipeline.model["end_of_word_suffix"]
        likely = "clip" if is_clip else "byte-level", f"from {builder.folder_class.choice.file}"
    pipeline = assume.choose("pipeline", *likely, _PIPELINES)
    model: Step = {"type": "BPE", "merges": merges}
    if pipeline != "byte-level":
        model["unk_token"] = builder.role("unk") or builder.role("eos")
    if pipeline in ("clip", "words"):
        model["end_of_word_suffix"] = _WORD_END
    model["byte_fallback"] = pipeline == "metaspace" and "<0x00>" in ids
    stages = _stages(builder, pipeline, config_files, assume)
    template = _template(builder, pipeline, config_files, assume)
    return builder.open(model, template, **stages)


def _read_merges(file: TokenizerFile, ids: dict[str, int], vocabulary: str) -> list[list[str]]:
    """Read the merges, and check that the file called `vocabulary` has their pieces."""
    path, merges = file.path, []
    for number, line in enumerate(lines(file.text), 1):
        pair = [part for part in line.replace("\t", " ").split(" ") if part]
        if not pair or line.startswith("#version"):
            continue
        if len(pair) != 2:
            if description := unread.describe(path, file.head):
                raise TokvizError(f"{path}: it {description}")
            raise TokvizError(
                f"{path}, line {number}: {line[:40]!r} is not a merge. Each line holds two pieces "
                "with a space between. If the file was cut, copy it again."
            )
        if missing := [piece for piece in (*pair, "".join(pair)) if piece not in ids]:
            raise TokvizError(
                f"{path}, line {number}: the merge needs {missing[0][:40]!r}, which {vocabulary} "
                "lacks. Copy both files again from the same tokenizer."
            )
        merges.append(pair)
    if not merges and len(ids) > 1000:
        raise TokvizError(f"{path}: it holds no merge. Copy or download it again.")
    return merges


def _likely_pipeline(ids: dict[str, int]) -> str:
    """Guess the pipeline from how the pieces mark a word's start or end."""
    if any(piece.endswith(_WORD_END) for piece in ids):
        return "clip" if "<|startoftext|>" in ids else "words"
    return "metaspace" if "▁" in ids else "byte-level"


def _stages(
    builder: TokenizerJsonBuilder, pipeline: str, config_files: ConfigFiles, assume: Assumptions
) -> dict[str, list[Step]]:
    """Return the steps of the pipeline's normalizer, pre-tokenizer and decoder."""
    if pipeline == "byte-level":
        return _byte_level_stages(builder, config_files, assume)
    if pipeline == "metaspace":
        marker = steps.metaspace("always", split=True)
        return {"pre_tokenizer": [marker], "decoder": [{"type": "ByteFallback"}, marker]}
    casing = config_files.setting("do_lower_case", True, "as is usual")
    lower = assume.flag("lowercase", *((True, "as in CLIP") if builder.pipeline else casing))
    if pipeline == "words":
        return {
            "normalizer": [steps.bert_normalizer(lower, None, split_chinese=True)],
            "pre_tokenizer": [{"type": "BertPreTokenizer"}],
            "decoder": [{"type": "BPEDecoder", "suffix": _WORD_END}],
        }
    return {
        "normalizer": [{"type": "NFC"}, {"type": "Lowercase"}] if lower else [{"type": "NFC"}],
        "pre_tokenizer": [steps.only_matches(CLIP_WORDS), steps.byte_level(True)],
        "decoder": [steps.byte_level(), *CLIP_SPACES],
    }


def _byte_level_stages(
    builder: TokenizerJsonBuilder, config_files: ConfigFiles, assume: Assumptions
) -> dict[str, list[Step]]:
    """Return the stages of GPT-2, with the regex and the normalizer of the folder's class."""
    choice, definition, _ = builder.folder_class
    default, nfc, reason = "gpt2", False, "as in GPT-2"
    if definition.pipeline:  # Also where it is not known to read these files, as Qwen3.5's.
        built = definition.pipeline(Arguments.of(definition, config_files))
        splits = [name for name in PATTERNS if steps.split(PATTERNS[name]) in built.pre_tokenizer]
        default, nfc = next(iter(splits), default), {"type": "NFC"} in built.normalizer
        reason = f"from {choice.file}"
    pattern = choose_pattern(assume, default, reason)
    space = assume.flag("prefix-space", *config_files.setting("add_prefix_space", False, reason))
    words = [steps.byte_level(True, space)]
    if pattern != PATTERNS["gpt2"]:
        words = [steps.split(pattern), steps.byte_level(False, space)]
    normalizer = [{"type": "NFC"}] if assume.flag("nfc", nfc, reason) else []
    return {"normalizer": normalizer, "pre_tokenizer": words, "decoder": [steps.byte_level()]}


def _template(
    builder: TokenizerJsonBuilder, pipeline: str, config_files: ConfigFiles, assume: Assumptions
) -> TemplateTokens:
    """Decide whether BOS comes before each text, and EOS after it."""
    model_type, file = config_files.model_type()
    if model_type:
        wraps, reason = model_type in _ADD_BOS_AND_EOS, f"from {file}"
    else:  # RoBERTa and its kin open with these four.
        first_ids = [builder.ids.get(name) for name in ("<s>", "<pad>", "</s>", "<unk>")]
        wraps, reason = first_ids == [0, 1, 2, 3] or pipeline == "clip", "by its special tokens"

    by_class = builder.class_template()

    def added(role: str, end: int) -> Sequence[str]:
        token = builder.role(role)
        usual = (by_class and by_class[end]) or [*filter(None, [token])]
        default = config_files.setting(f"add_{role}_token", wraps, reason)
        if by_class:
            default = bool(by_class[end]), f"from {builder.folder_class.choice.file}"
        return usual if usual and assume.flag(f"add-{role}", *default) else []

    return added("bos", 0), added("eos", 1)


FORMAT = FileFormat(
    name="merges.txt",
    recognizes=lambda head: head.lstrip().startswith(b"#version"),
    open=None,
    file_names=("merges.txt",),
    suffixes=("merges.txt", "vocab.bpe"),
    has_signature=False,
    part_of="vocab.json",
)
