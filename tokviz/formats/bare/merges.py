"""`merges.txt`, and the BPE tokenizer that it makes with a `vocab.json`."""

from tokviz.formats import unread
from tokviz.formats.assumptions import Assumptions
from tokviz.formats.bare.builder import TemplateTokens, TokenizerJsonBuilder, lines
from tokviz.formats.file_format import FileFormat, TokenizerFile
from tokviz.formats.huggingface import steps
from tokviz.formats.patterns import PATTERNS, choose_pattern
from tokviz.model.backend import Backend
from tokviz.model.config_files import ConfigFiles
from tokviz.model.definition import Step
from tokviz.runtime.errors import TokvizError

_WORD_END = "</w>"
_PIPELINES = ["byte-level", "clip", "words", "metaspace"]
_ADD_BOS_AND_EOS = {
    "roberta",
    "bart",
    "longformer",
    "led",
    "mvp",
    "deberta",
    "layoutlmv3",
    "clip",
    "luke",
}
_CLIP_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"


def open_merges(file: TokenizerFile, ids: dict[str, int]) -> Backend:
    """Open a vocab.json that has these ids as BPE, with the merges.txt beside it."""
    path, config_files, assume = file.path, file.config_files, file.assume
    merges_file = file.companion(FORMAT.name)
    merges_file.check_downloaded()
    merges = _read_merges(merges_file, ids, path.name)
    builder = TokenizerJsonBuilder(path, ids, config_files)
    pipeline = assume.choose("pipeline", _likely_pipeline(ids), "by its pieces", _PIPELINES)
    model: Step = {"type": "BPE", "merges": merges}
    if pipeline != "byte-level":
        model["unk_token"] = builder.role("unk") or builder.role("eos")
    if pipeline in ("clip", "words"):
        model["end_of_word_suffix"] = _WORD_END
    model["byte_fallback"] = pipeline == "metaspace" and "<0x00>" in ids
    stages = _stages(pipeline, config_files, assume)
    template = _template(builder, pipeline, config_files, assume)
    return builder.open("vocab-merges", model, template, **stages)


def _read_merges(file: TokenizerFile, ids: dict[str, int], vocabulary: str) -> list[list[str]]:
    """Read the merges, and check that the file called `vocabulary` has their pieces."""
    path, merges = file.path, []
    for number, line in enumerate(lines(file.text), 1):
        pair = [part for part in line.replace("\t", " ").split(" ") if part]
        if not pair or line.startswith("#version"):
            continue
        if len(pair) != 2:
            if description := unread.describe(file.head):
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


def _stages(pipeline: str, config_files: ConfigFiles, assume: Assumptions) -> dict[str, list[Step]]:
    """Return the steps of the pipeline's normalizer, pre-tokenizer and decoder."""
    if pipeline == "byte-level":
        return _byte_level_stages(config_files, assume)
    if pipeline == "metaspace":
        marker = steps.metaspace("always", split=True)
        return {"pre_tokenizer": [marker], "decoder": [{"type": "ByteFallback"}, marker]}
    lower = assume.flag("lowercase", *config_files.setting("do_lower_case", True, "as is usual"))
    if pipeline == "words":
        return {
            "normalizer": [steps.bert_normalizer(lower, None, split_chinese=True)],
            "pre_tokenizer": [{"type": "BertPreTokenizer"}],
            "decoder": [{"type": "BPEDecoder", "suffix": _WORD_END}],
        }
    spaces = steps.replace(rf"{_WORD_END}(?!\z)", " ")
    return {
        "normalizer": [{"type": "NFC"}, {"type": "Lowercase"}] if lower else [{"type": "NFC"}],
        "pre_tokenizer": [steps.only_matches(_CLIP_WORDS), steps.byte_level(True)],
        "decoder": [steps.byte_level(), spaces, steps.replace_text(_WORD_END, "")],
    }


def _byte_level_stages(config_files: ConfigFiles, assume: Assumptions) -> dict[str, list[Step]]:
    """Return the stages of GPT-2, or those of Qwen2 if the config names that."""
    model_type, file = config_files.model_type()
    qwen = model_type.startswith("qwen")
    default, reason = ("qwen2", f"from {file}") if qwen else ("gpt2", "as in GPT-2")
    pattern = choose_pattern(assume, default, reason)
    space = assume.flag("prefix-space", *config_files.setting("add_prefix_space", False, reason))
    words = [steps.byte_level(True, space)]
    if pattern != PATTERNS["gpt2"]:
        words = [steps.split(pattern), steps.byte_level(False, space)]
    normalizer = [{"type": "NFC"}] if assume.flag("nfc", qwen, reason) else []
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

    def added(role: str) -> list[str]:
        token = builder.role(role)
        default = config_files.setting(f"add_{role}_token", wraps, reason)
        return [token] if token and assume.flag(f"add-{role}", *default) else []

    return added("bos"), added("eos")


FORMAT = FileFormat(
    name="merges.txt",
    recognizes=lambda head: head.lstrip().startswith(b"#version"),
    open=None,
    file_names=("merges.txt",),
    suffixes=("merges.txt", "vocab.bpe"),
    has_signature=False,
    part_of="vocab.json",
)
