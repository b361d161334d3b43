"""`vocab.json` with `merges.txt`."""

from pathlib import Path

from tokviz.formats.assumptions import Assumptions
from tokviz.formats.bare.builder import Ends, TokenizerJsonBuilder, lines
from tokviz.formats.config_files import ConfigFiles
from tokviz.formats.huggingface import steps
from tokviz.formats.patterns import PATTERNS, choose_pattern
from tokviz.model.backend import Backend
from tokviz.model.definition import Step
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, read_file

_WORD_END = "</w>"
_PIPELINES = ["byte-level", "clip", "words", "metaspace"]
_WRAPPING = {"roberta", "bart", "longformer", "led", "mvp", "deberta", "layoutlmv3", "clip", "luke"}
_CLIP_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"


def open_merges(
    path: Path,
    ids: dict[str, int],
    merges_file: Path,
    config_files: ConfigFiles,
    assume: Assumptions,
) -> Backend:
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
    return builder.open(
        "vocab-merges", model, _ends(builder, pipeline, config_files, assume), **stages
    )


def _read_merges(path: Path, ids: dict[str, int], vocabulary: str) -> list[list[str]]:
    merges = []
    for number, line in enumerate(lines(decode_text(read_file(path), str(path))), 1):
        pair = [part for part in line.replace("\t", " ").split(" ") if part]
        if not pair or line.startswith("#version"):
            continue
        if len(pair) != 2:
            raise TokvizError(
                f"{path}, line {number}: {line[:40]!r} is not a merge. Each line holds two pieces "
                "with a space between. If the file was cut, copy it again."
            )
        if lacking := [piece for piece in (*pair, "".join(pair)) if piece not in ids]:
            raise TokvizError(
                f"{path}, line {number}: the merge needs {lacking[0][:40]!r}, which {vocabulary} "
                "lacks. Copy both files again from the same tokenizer."
            )
        merges.append(pair)
    if not merges and len(ids) > 1000:
        raise TokvizError(f"{path}: it holds no merge. Copy or download it again.")
    return merges


def _likely_pipeline(ids: dict[str, int]) -> str:
    if any(piece.endswith(_WORD_END) for piece in ids):
        return "clip" if "<|startoftext|>" in ids else "words"
    return "metaspace" if "▁" in ids else "byte-level"


def _stages(
    pipeline: str, config_files: ConfigFiles, assume: Assumptions
) -> dict[str, Step | None]:
    if pipeline == "byte-level":
        return _byte_level_stages(config_files, assume)
    if pipeline == "metaspace":
        marker = steps.metaspace("always", split=True)
        decoders = [{"type": "ByteFallback"}, marker]
        return {"pre_tokenizer": marker, "decoder": {"type": "Sequence", "decoders": decoders}}
    lower = assume.flag("lowercase", *config_files.setting("do_lower_case", True, "as is usual"))
    if pipeline == "words":
        settings = {"clean_text": True, "handle_chinese_chars": True, "lowercase": lower}
        return {
            "normalizer": {"type": "BertNormalizer", **settings},
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "decoder": {"type": "BPEDecoder", "suffix": _WORD_END},
        }
    normalizers = [{"type": "NFC"}, *[{"type": "Lowercase"}] * lower]
    words = steps.split(_CLIP_WORDS) | {"behavior": "Removed", "invert": True}
    spaces = steps.replace(rf"{_WORD_END}(?!\z)", " ")
    end = steps.replace_text(_WORD_END, "")
    return {
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [words, steps.byte_level(True)]},
        "decoder": {"type": "Sequence", "decoders": [steps.byte_level(), spaces, end]},
    }


def _byte_level_stages(config_files: ConfigFiles, assume: Assumptions) -> dict[str, Step | None]:
    family, file = config_files.family()
    qwen = family.startswith("qwen")
    usual = ("qwen2", f"from {file}") if qwen else ("gpt2", "as in GPT-2")
    pattern = choose_pattern(assume, *usual)
    space = assume.flag("prefix-space", *config_files.setting("add_prefix_space", False, usual[1]))
    words = steps.byte_level(True, space)
    if pattern != PATTERNS["gpt2"]:
        words = {
            "type": "Sequence",
            "pretokenizers": [steps.split(pattern), steps.byte_level(False, space)],
        }
    normalizer = {"type": "NFC"} if assume.flag("nfc", qwen, usual[1]) else None
    return {"normalizer": normalizer, "pre_tokenizer": words, "decoder": steps.byte_level()}


def _ends(
    builder: TokenizerJsonBuilder, pipeline: str, config_files: ConfigFiles, assume: Assumptions
) -> Ends:
    family, file = config_files.family()
    if family:
        wraps, reason = family in _WRAPPING, f"from {file}"
    else:  # RoBERTa and its kin open with these four.
        wraps = [builder.ids.get(name) for name in ("<s>", "<pad>", "</s>", "<unk>")] == [
            0,
            1,
            2,
            3,
        ]
        wraps, reason = wraps or pipeline == "clip", "by its special tokens"
    tokens = {role: builder.role(role) for role in ("bos", "eos")}
    before, after = (
        [token]
        if token
        and assume.flag(f"add-{role}", *config_files.setting(f"add_{role}_token", wraps, reason))
        else []
        for role, token in tokens.items()
    )
    return before, after
