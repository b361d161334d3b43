"""Apply the fixes that lint's findings carry to a draft."""

from tokviz.analysis.lint.finding import ConfigFix, FileFix, Files, Finding
from tokviz.building.draft import Draft
from tokviz.building.editing import roles
from tokviz.building.editing.json_file import JsonFile
from tokviz.model.config_files import CONFIG


def why_not_fixed(finding: Finding) -> str:
    return "Its remedy was applied, but did not mend it." if finding.fix else finding.why_not_fixed


def fix_config(draft: Draft, fix: ConfigFix) -> None:
    for name in fix.files:
        with draft.editing(name) as config:
            for part in roles.stating(config, fix.key):
                part[fix.key] = fix.value


def fix_file(file: JsonFile, fix: FileFix) -> None:
    """Change the `tokenizer.json`, and the config where transformers saved the same setting."""
    with file.draft.editing(CONFIG) as config:
        fix(Files(file.content, config, file.find, file.draft.config_files().roles))
