"""Train the demo tokenizers on the sample texts: `python -m scripts.demos`."""

import json
from pathlib import Path

import gguf

from scripts.faulty_data import write_faulty_data
from tokviz.building.training import flavors, small
from tokviz.formats import flavor
from tokviz.loading.rules.preprocessing import PREPROCESSINGS
from tokviz.offsets.tracing import trace
from tokviz.runtime.resources import DEMOS, FAULTY_DATA
from tokviz.runtime.samples import parallel_samples, topic_samples

_FLAVOR_VOCAB_SIZE = 3072
_SMALL_BPE_VOCAB_SIZE = 2048
_CHAT_AND_YAML_VOCAB_SIZE = 1024
_INSTRUCT_VOCAB_SIZE = 700
_CONDITION = "demo"
_FILES = ("tokenizer.json", "tokenizer_config.json")


def train_demos(out: Path) -> None:
    """Train each demo into a directory of its name."""
    languages = {name: text.splitlines() for name, text in parallel_samples().items()}
    topics = topic_samples()
    code = [line for name in ("python", "shell", "yaml") for line in topics[name].splitlines()]

    with_code = {**languages, "eng_Latn": [*languages["eng_Latn"], *code]}
    flavors.train_unigram(with_code, _FLAVOR_VOCAB_SIZE, _CONDITION, out / "unigram")
    flavors.train_bpe(with_code, _FLAVOR_VOCAB_SIZE, _CONDITION, out / "bpe")
    flavors.train_parity_aware(with_code, languages, _FLAVOR_VOCAB_SIZE, _CONDITION, out / "pa")

    _write_regressed_copy(out / "bpe", out / "regressed")

    armenian = parallel_samples()["hye_Armn"]
    small.train_characters([armenian], ["<|user|>", "<|assistant|>", "<|end|>"], out / "char")
    western = [line for name in ("eng_Latn", "deu_Latn", "fra_Latn") for line in languages[name]]
    small.train_code_points(western, out / "codepoint")
    prepared = [trace(line, PREPROCESSINGS["match"]).text for line in western]
    small.train_small_bpe(prepared, _SMALL_BPE_VOCAB_SIZE, out / "small-bpe")
    small.train_chat([*code, *western], _CHAT_AND_YAML_VOCAB_SIZE, out / "chat")
    small.train_instruct(languages["eng_Latn"], _INSTRUCT_VOCAB_SIZE, out / "instruct")
    _write_spoilt_gguf(out / "instruct", out / "converted")
    small.train_long_value([*code, *languages["eng_Latn"]], _CHAT_AND_YAML_VOCAB_SIZE, out / "yaml")


def _write_regressed_copy(original: Path, out: Path) -> None:
    """Copy the BPE demo with four mistakes of the kinds that conversions make, for `diff` to find.

    It gains a normalizer, cuts words at combining marks, lacks a merge, and strips after EOS.
    """
    tree = json.loads((original / "tokenizer.json").read_bytes())
    tree["normalizer"] = {"type": "NFKC"}
    pattern = tree["pre_tokenizer"]["pretokenizers"][0]["pattern"]
    pattern["Regex"] = pattern["Regex"].replace(r"[\p{L}\p{M}]+", r"\p{L}+|\p{M}+")
    merges = tree["model"]["merges"]
    merges.remove(next(merge for merge in merges if "".join(merge) == "Ġthe"))
    tree["added_tokens"][flavor.SPECIALS.index("<eos>")]["rstrip"] = True
    flavors.save_flavor("bpe", "regressed", json.dumps(tree).encode(), _FLAVOR_VOCAB_SIZE, out)


def _write_spoilt_gguf(original: Path, out: Path) -> None:
    """Write the chat demo's tokenizer as a GGUF file with two mistakes, for `verify` to find.

    One marker is typed as ordinary text, and the template lacks the line end after each turn.
    """
    tree, config = (json.loads((original / name).read_bytes()) for name in _FILES)
    vocabulary, added = tree["model"]["vocab"], {t["content"] for t in tree["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    controls = added - {"<|user|>"}
    out.mkdir(exist_ok=True)
    writer = gguf.GGUFWriter(out / "model.gguf", "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType["CONTROL" if t in controls else "NORMAL"] for t in tokens]
    )
    writer.add_token_merges([" ".join(merge) for merge in tree["model"]["merges"]])
    writer.add_bos_token_id(vocabulary[config["bos_token"]])
    writer.add_eos_token_id(vocabulary[config["eos_token"]])
    writer.add_pad_token_id(vocabulary[config["pad_token"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(
        config["chat_template"].replace("<|end|>\n{% endfor", "<|end|>{% endfor")
    )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


if __name__ == "__main__":
    train_demos(DEMOS)
    write_faulty_data(DEMOS, FAULTY_DATA)
