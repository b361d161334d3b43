"""The post-processor or the padding gives a token a wrong id, so texts get another token."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import Files
from tokviz.analysis.lint.rule import Findings, Rule
from tokviz.analysis.lint.rules import added_id_mismatch
from tokviz.formats.huggingface.spelling import flatten
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.wording import listing

RULE = Rule(
    "template-id-mismatch",
    "error",
    "Texts get another token there than the one that is named.",
    "Correct the id in the {place}.",
    "The vocabulary lacks the token, so there is no right id.",
)


def check(context: Context) -> Findings:
    def inserts_one(result: Tokenization) -> bool:
        return any(token.inserted and token.id == id for token in result.tokens for _, id in faults)

    for place, faults in context.wrong_ids.items():
        if place != added_id_mismatch.PLACE:
            fix = fix_template if place == "template" else fix_padding
            has_all = all(context.backend.find(token) is not None for token, _ in faults)
            yield RULE.filled(place=place).finding(
                f"The {place} gives {listing([*faults.values()])}.",
                "a",
                context.showing(["a"], inserts_one),
                severity="error" if place == "template" else "warning",
                fix=fix if has_all else None,
            )


def fix_template(files: Files) -> None:
    for step in flatten(files.tokenizer["post_processor"]):
        for role in {"cls", "sep"} & step.keys():
            step[role][1] = files.find(step[role][0])
        for entry in step.get("special_tokens", {}).values():
            for place, token in enumerate(entry["tokens"][: len(entry["ids"])]):
                entry["ids"][place] = files.find(token) if token else entry["ids"][place]


def fix_padding(files: Files) -> None:
    if padding := files.tokenizer["padding"]:
        padding["pad_id"] = files.find(padding["pad_token"])
