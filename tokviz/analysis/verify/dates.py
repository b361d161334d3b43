"""Tell whether two renderings of a chat differ only in a date or a time that the template wrote.

>>> only_dates_differ("Today: 26 Jul 2024. Hi", "Today: 3 May 2031. Hi", datetime(2031, 5, 3))
True
>>> only_dates_differ("Today: 26 Jul 2024. Hi", "Today: 1 Jan 2020. Hi", datetime(2031, 5, 3))
False
"""

import re
from datetime import datetime, timedelta

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_FORMS = [
    rf"\d\d? {_MONTH},? \d{{4}}",
    rf"{_MONTH} (?:\d\d?,? )?\d{{4}}",
    r"\d{4}[-/年]\d\d?[-/月]\d\d?",
    r"\d\d?[./]\d\d?[./]\d{4}",
    r"\d\d:\d\d(?::\d\d)?",
    "(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day",
]
_DATE = re.compile("|".join(f"({form})" for form in _FORMS))
_YEAR = re.compile(r"\d{4}")


def only_dates_differ(ours: str, theirs: str, now: datetime) -> bool:
    """The other side's date must be of this year, in any time zone: a fixed one is a mismatch."""

    def blanked(text: str) -> str:
        return _DATE.sub(lambda date: f"<date of form {date.lastindex}>", text)

    if ours == theirs or blanked(ours) != blanked(theirs):
        return False
    years = {str((now + timedelta(days)).year) for days in (-2, 2)}
    pairs = zip(_DATE.finditer(ours), _DATE.finditer(theirs), strict=False)
    return all(years.issuperset(_YEAR.findall(b[0])) for a, b in pairs if a[0] != b[0])
