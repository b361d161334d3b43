"""The rules of `audit`. Each module here has one `RULE`, and is found without being listed."""

from importlib import import_module
from pkgutil import iter_modules

from tokviz.analysis.audit.rule import Rule
from tokviz.analysis.lint.finding import SEVERITIES

_FOUND = [import_module(f"{__name__}.{module.name}").RULE for module in iter_modules(__path__)]
RULES: dict[str, Rule] = {
    rule.code: rule for rule in sorted(_FOUND, key=lambda r: (SEVERITIES.index(r.severity), r.rank))
}
"""By code, the gravest first."""
NEED_RIGHT_TOKENIZER = {code for code, rule in RULES.items() if rule.needs_right_tokenizer}
