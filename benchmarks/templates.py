"""Lint every `*.jinja` file in a folder, and confirm each finding in transformers.

    python -m benchmarks.templates FOLDER [--python-4 EXE] [--draw N] [--seed N] [--json OUT]

All templates get one small vocabulary, so the rules that hold a template against its own
vocabulary are left out. `--python-4` is an interpreter with transformers 4.57, for the findings
that only that version shows. `--draw` prints so many findings, drawn at random, to be read.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from tests.analysis.lint import confirming
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import SEVERITIES, Finding
from tokviz.analysis.lint.rules import (
    chat_template_fails,
    template_crashes,
    template_depends_on_date,
    template_drops_content,
    template_leaks_repr,
    turn_not_closed,
)
from tokviz.loading.handle import open_spec
from tokviz.loading.spec import TokenizerSpec

RULES = [
    *(chat_template_fails, template_crashes, template_drops_content),
    *(template_leaks_repr, turn_not_closed, template_depends_on_date),
]
TOKENS = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"}
TOKENS |= {"sep_token": "<sep>"}


def write_vocabulary(folder):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({byte: id for id, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([*TOKENS.values()])
    tokenizer.save(str(folder / "tokenizer.json"))
    config = TOKENS | {"tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def findings_of(handle, file):
    template = file.read_text("utf-8-sig")
    name = "tool_use" if "tool_use" in file.name else "default"
    handle = replace(handle, info=replace(handle.info, chat_templates={name: template}))
    context = Context(handle, handle)
    found = [f.to_dict() for rule in RULES for f in rule.check(context) if isinstance(f, Finding)]
    return [finding | {"file": file.name, "template": template} for finding in found]


def confirm(findings, python, folder):
    """Give each finding a `confirmed`, by that interpreter's transformers."""
    words = [python, "-P", confirming.__file__, str(folder)]
    answer = json.loads(subprocess.check_output(words, input=json.dumps(findings), text=True))
    for finding, confirmed in zip(findings, answer["confirmed"], strict=True):
        finding["confirmed"] = confirmed
    print(
        f"transformers {answer['version']}: {sum(answer['confirmed'])} of {len(findings)} confirmed"
    )


def print_counts(findings, total):
    print(f"{'templates with':26}", *(f"{severity:>8}" for severity in SEVERITIES))
    pairs = {(f["file"], f["code"], f["severity"]) for f in findings}
    counts = Counter(pair[1:] for pair in pairs)
    for code in (rule.RULE.code for rule in RULES):
        print(f"{code:26}", *(f"{counts[code, severity]:8}" for severity in SEVERITIES))
    for title, count in ("an error", 1), ("an error or a warning", 2):
        files = {file for file, _, severity in pairs if severity in SEVERITIES[:count]}
        print(f"{len(files)} of {total} templates ({len(files) / total:.0%}) have {title}.")


def print_finding(finding):
    conversation = finding["conversation"]
    print(f"\n{finding['file']}: {finding['severity']} {finding['code']}: {finding['message']}")
    print(
        "   ", json.dumps(conversation | {"tools": bool(conversation["tools"])}, ensure_ascii=False)
    )
    print("   ", repr((finding["example"] or "")[-400:]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python-4", metavar="EXE")
    parser.add_argument("--draw", type=int, default=0, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--json", type=Path, metavar="OUT")
    arguments = parser.parse_args()
    if not (files := sorted(arguments.folder.glob("*.jinja"))):
        parser.error(f"{arguments.folder} has no .jinja file")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_vocabulary(folder)
        handle = open_spec(TokenizerSpec(folder))
        findings = [finding for file in files for finding in findings_of(handle, file)]
        print_counts(findings, len(files))
        in_4 = [*filter(confirming.needs_transformers_4, findings)]
        confirm(
            [f for f in findings if not confirming.needs_transformers_4(f)], sys.executable, folder
        )
        if arguments.python_4:
            confirm(in_4, arguments.python_4, folder)
        else:
            print(f"{len(in_4)} findings that only transformers 4.57 shows were not confirmed.")

    if arguments.json:
        arguments.json.write_text(json.dumps(findings))
    unconfirmed = [finding for finding in findings if finding.get("confirmed") is False]
    drawn = random.Random(arguments.seed).sample(findings, min(arguments.draw, len(findings)))
    for title, listed in ("Not confirmed", unconfirmed), ("Drawn at random", drawn):
        print(f"\n{title}: {len(listed)}")
        for finding in listed:
            print_finding(finding)
    return 1 if unconfirmed else 0


if __name__ == "__main__":
    sys.exit(main())
