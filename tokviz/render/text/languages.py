"""Put a language's name beside a group that is called by its code.

Nearly half of all words of three letters are ISO 639 codes: `dev` is Domung, and `new` is Newari.
`cs` is Czech or C#, and `uk` is Ukrainian or a country. So a code is taken for a language only
if it comes with a script, or if the other groups of the corpus bear that out.

>>> list(group_labels(["hin_Deva", "dev"]).values())
['Hindi (hin_Deva)', 'dev']
>>> list(group_labels(["en", "de", "cs"]).values())
['English (en)', 'German (de)', 'Czech (cs)']
>>> list(group_labels(["py", "cs", "sh"]).values())
['py', 'cs', 'sh']
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_TAG = re.compile(
    r"(?P<code>[a-z]{2,3})(?:[-_](?P<script>[A-Z][a-z]{3}))?(?:[-_](?P<region>[A-Z]{2}|419))?"
)
_REMARK = re.compile(r" \(.*\)")
"""As in "Swahili (individual language)"."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NEVER = _words(
    "all any api app big bin dev doc gen hyp lib log mix mod new old out pre raw ref res sh src "
    "std sub sys tgt tmp top trg trn tst txt val web"
)
"""What the parts of a data set are called far more often than languages are."""
_TELLING = _words(
    "en he ja ko ur zh ara arb cmn deu ell eng fra heb hin ita jpn kor rus spa tur vie zho"
)
"""Codes that are seldom anything else. `de` and `fr` are not among them: they are countries too."""
_LOOK_ALIKES = _words(
    "am an as be br cs cu cv el fa hi hr id io is it lo ml mr ms my no or os pl ps rm sc so ss st "
    "to ts tt uk ava bam ben cat cor dan div fin her ido lat lit mal mar nav nor pan pol run san "
    "sin sun tel ton ven vol"
)
"""Codes of well-known languages that are also words, abbreviations or file endings."""
_ONLY_WITH_A_SCRIPT = _words("als nrm")
"""Wikipedia gives these codes to other languages than ISO 639 does."""
_RETIRED = {"ajp": "South Levantine Arabic"}
"""FLORES-200 has this code, which ISO 639-3 has since merged into `apc`."""

_SHARE_OF_CODES = 0.9
"""A corpus of many languages can have an odd group, such as Wikipedia's `simple`."""
_FEWEST_FOR_RARE_CODES = 20


class _Tag(NamedTuple):
    """A group's name, read as a language tag."""

    code: str
    language: str
    has_script: bool
    has_region: bool
    well_known: bool
    """Whether the language also has a code of two letters, as some 180 of 7,900 do."""


def group_labels(groups: Iterable[str]) -> dict[str, str]:
    """Return the label of each group. Give all of the corpus's groups: each is evidence."""
    tags = {group: _read_tag(group) for group in groups}
    named = {group: tag for group, tag in tags.items() if tag and tag.has_script}
    named |= _borne_out({group: tag for group, tag in tags.items() if group not in named})
    return {
        group: f"{named[group].language} ({group})" if group in named else group for group in tags
    }


def _borne_out(groups: dict[str, _Tag | None]) -> dict[str, _Tag]:
    """Of the groups without a script, return those that must be languages."""
    tags = {
        group: tag for group, tag in groups.items() if tag and tag.code not in _ONLY_WITH_A_SCRIPT
    }
    if len(tags) < _FEWEST_FOR_RARE_CODES:
        tags = {group: tag for group, tag in tags.items() if tag.well_known}
    if len(tags) < _SHARE_OF_CODES * len(groups):
        return {}
    doubtful = [g for g, tag in tags.items() if tag.code in _LOOK_ALIKES and not tag.has_region]
    if not any(tag.code in _TELLING or _is_a_locale(tag) for tag in tags.values()):
        return {}
    if 2 * len(doubtful) >= len(tags):
        return {group: tag for group, tag in tags.items() if group not in doubtful}
    return tags


def _is_a_locale(tag: _Tag) -> bool:
    """Tell `pt-BR` from `hr-US`, which is more likely a department."""
    return tag.has_region and tag.code not in _LOOK_ALIKES


@lru_cache(maxsize=4096)
def _read_tag(group: str) -> _Tag | None:
    """Return None unless every part of the name is a code that is in use."""
    match = _TAG.fullmatch(group)
    if match is None or match["code"] in _NEVER:
        return None
    import pycountry  # Slow to import, and most corpora have no such group.

    code, script, region = match.groups()
    # `Java` is the code of the Javanese script.
    if script == "Java" and code not in ("jv", "jav"):
        return None
    if script and not pycountry.scripts.get(alpha_4=script):
        return None
    if region and region.isalpha() and not pycountry.countries.get(alpha_2=region):
        return None
    if code in _RETIRED:
        return _Tag(code, _RETIRED[code], bool(script), bool(region), well_known=False)
    entry = pycountry.languages.get(**{f"alpha_{len(code)}": code})
    if entry is None or entry.type == "S":  # `und`, `mul` and the like are no languages.
        return None
    well_known = hasattr(entry, "alpha_2") or code in _TELLING
    return _Tag(code, _REMARK.sub("", entry.name), bool(script), bool(region), well_known)
