"""Train the demo tokenizers on the sample texts: `python -m tokviz.building.training.demos`."""

import json
from pathlib import Path

from tokviz.building.training import flavors, small
from tokviz.formats import flavor
from tokviz.loading.rules.preprocessing import PREPROCESSINGS
from tokviz.offsets.tracing import trace
from tokviz.runtime.resources import DEMOS
from tokviz.runtime.samples import parallel_samples, topic_samples

VOCAB_SIZE = 3072
CONDITION = "demo"


def train_demos(out: Path) -> None:
    languages = {code: text.splitlines() for code, text in parallel_samples().items()}
    topics = topic_samples()
    code = [line for name in ("python", "shell", "yaml") for line in topics[name].splitlines()]

    with_code = {**languages, "eng_Latn": [*languages["eng_Latn"], *code]}
    flavors.train_unigram(with_code, VOCAB_SIZE, CONDITION, out / "unigram")
    flavors.train_bpe(with_code, VOCAB_SIZE, CONDITION, out / "bpe")
    flavors.train_parity_aware(with_code, languages, VOCAB_SIZE, CONDITION, out / "pa")

    _regress(out / "bpe", out / "regressed")

    armenian = parallel_samples()["hye_Armn"]
    small.train_characters([armenian], ["<|user|>", "<|assistant|>", "<|end|>"], out / "char")
    western = [line for name in ("eng_Latn", "deu_Latn", "fra_Latn") for line in languages[name]]
    small.train_code_points(western, out / "codepoint")
    prepared = [trace(line, PREPROCESSINGS["match"]).text for line in western]
    small.train_small_bpe(prepared, 2048, out / "small-bpe")
    small.train_chat([*code, *western], 1024, out / "chat")
    small.train_long_value([*code, *languages["eng_Latn"]], 1024, out / "yaml")


def _regress(original: Path, out: Path) -> None:
    """A copy with four slips of the kinds that conversions make."""
    definition = json.loads((original / "tokenizer.json").read_bytes())
    definition["normalizer"] = {"type": "NFKC"}
    pattern = definition["pre_tokenizer"]["pretokenizers"][0]["pattern"]
    pattern["Regex"] = pattern["Regex"].replace(r"[\p{L}\p{M}]+", r"\p{L}+|\p{M}+")
    merges = definition["model"]["merges"]
    merges.remove(next(merge for merge in merges if "".join(merge) == "Ġthe"))
    definition["added_tokens"][flavor.SPECIALS.index("<eos>")]["rstrip"] = True
    flavors.save("bpe", "regressed", json.dumps(definition).encode(), VOCAB_SIZE, out)


if __name__ == "__main__":
    train_demos(DEMOS)
