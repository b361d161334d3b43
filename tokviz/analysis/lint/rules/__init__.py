"""The lint rules. Each is a module named after its code, with a `RULE` and a `check(context)`.

`pad_is_eos.py` is a small one to copy, and `baked_dropout.py` one with a fix.
"""

from pkgutil import iter_modules

CODES = sorted(module.name.replace("_", "-") for module in iter_modules(__path__))
"""The code of every rule. It comes from the file names, so that no rule is imported for it."""
