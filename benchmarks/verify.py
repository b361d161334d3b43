"""Time `verify` against a local llama-server: `python -m benchmarks.verify [PART...]`.

The measure is `diff` against the GGUF file that the server has. Each time is the median of 3.
"""

from functools import partial
from statistics import median

from benchmarks.timing import run_parts, tokviz_seconds
from tests import folders, gguf_files, real, served_model, servers


def compare(title, model, folder, **conversion):
    file = gguf_files.convert(model, folder / "model.gguf", runs=True, **conversion)
    with servers.llama_server(file) as address:
        commands = [["diff", model, file], ["verify", model, "--against", address]]
        runs = [[tokviz_seconds(*words) for words in commands] for _ in range(3)]
    diff, verify = map(median, zip(*runs, strict=True))
    print(
        f"{title}: verify {verify:.1f} s, diff {diff:.1f} s, ratio {verify / diff:.2f}", flush=True
    )


def time_small(folder):
    compare("603 tokens", served_model.write(folder / "model"), folder)


def time_smollm2(pre, folder):
    compare(f"SmolLM2, {pre}", real.directory(real.HUB["smollm2"][0]), folder, pre=pre)


def time_mistral(folder):
    config = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, "legacy": False}
    files = {"tokenizer.model": real.path("mistral").read_bytes(), "tokenizer_config.json": config}
    compare("Mistral", folders.write(folder / "model", files), folder)


if __name__ == "__main__":
    published = {f"smollm2-{pre}": partial(time_smollm2, pre) for pre in ("smollm", "gpt-2")}
    run_parts({"small": time_small, **published, "mistral": time_mistral})
