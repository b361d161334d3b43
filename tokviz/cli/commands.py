"""The commands by job, each with an example. `--help` needs nothing else, so it is instant."""

from typing import NamedTuple


class Command(NamedTuple):
    """Its module under `tokviz.cli` has the same name, and has `ARGUMENTS` and `run`."""

    summary: str
    example: str


GROUPS = {
    "Look at a text": {
        "serve": Command("Open the app; the default command", "path/to/checkpoints"),
        "show": Command("Show a text's tokens, or the text of ids", 'gpt2 --text "naïve café"'),
        "count": Command("Count the tokens of files", "gpt2 README.md"),
        "vocab": Command("Search a vocabulary", "gpt2 token"),
        "chat": Command("Show what a chat template writes", "demo:instruct --messages chat.json"),
    },
    "Find a regression": {
        "diff": Command("Find where two tokenizers differ, and why", "demo:bpe demo:regressed"),
        "history": Command("Find the checkpoint at which a tokenizer changed", "path/to/run"),
        "snapshot": Command("Record a tokenizer, for `check`", "demo:bpe --out bpe.snapshot"),
        "check": Command("Fail if a tokenizer departs from its record", "demo:bpe bpe.snapshot"),
    },
    "Check and measure": {
        "lint": Command("Check a tokenizer and its folder for faults", "demo:chat"),
        "audit": Command("Check training data, row by row", "demo:instruct train.jsonl"),
        "verify": Command(
            "Check a GGUF file or a server against the model", "merged --against model.gguf"
        ),
        "stats": Command("Measure what each language costs", "demo:bpe demo:pa --corpus texts"),
    },
    "Make a tokenizer": {
        "edit": Command("Fix or extend a copy of a tokenizer", "gpt2 --role pad=[PAD] --out mine"),
        "convert": Command("Write it in another format", "gpt2 --to tiktoken --out ranks"),
        "train": Command("Train a new one", "bpe --corpus texts --vocab-size 2000 --out mine"),
    },
    "Set up": {
        "completion": Command("Print a shell's completion script", "bash >> ~/.bash_completion"),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}


def overview() -> str:
    """Return the text of `tokviz --help`."""
    lines = ["usage: tokviz [COMMAND] ...", "", "The debugger for tokenizers."]
    for title, group in GROUPS.items():
        lines += ["", f"{title}:"]
        for name, (summary, example) in group.items():
            lines += [f"  {name:<12}{summary}", f"  {'':<12}  tokviz {name} {example}"]
    lines += [
        "",
        "A tokenizer is a directory, a file, a ZIP, a Hub name or address, tiktoken:NAME",
        "or demo:NAME. `tokviz help COMMAND` lists a command's options, and",
        "`tokviz --version` gives the version.",
    ]
    return "\n".join(lines)
