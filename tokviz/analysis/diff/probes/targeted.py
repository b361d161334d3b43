r"""Build probes from one change: from the tokens, pieces, patterns and numbers that it names.

A changed regex is probed with `regex_examples`, with its literal alternatives, and with runs that
are just too long for its counted repeats:

>>> _rough_matches(r"'ll|\p{N}{3}")
["'ll", "'", 'l', '|', 'aaaa', '0000', '    ', '....', '\n\n\n\n']
"""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from unicodedata import normalize

from tokviz.analysis.diff.changes.change import Change, SettingChange, SingleMergeMove, StepChange
from tokviz.analysis.diff.probes import general, regex_examples
from tokviz.analysis.diff.probes.general import even_sample
from tokviz.analysis.diff.probes.surfaces import OverlapIndex, PieceSurfaces, texts_containing
from tokviz.model.definition import Stage
from tokviz.runtime.json_files import leaves

__all__ = ["competition_probes", "direct_probes", "setting_numbers", "texts_containing"]

# These bound the work for a change of any size.
_MOST_TOKENS = 40
_MOST_PIECES = 300
_MOST_PASSED = 200_000
_MOST_RIVALS = 20_000
_TEXTS_PER_BATCH = 60_000
_LONGEST_RUN = 5000
_LONGEST_LITERAL = 2000
_FEW_CORES = 100
_FEW_PIECES = 8
_TEXTS_PER_PARTIAL_CHARACTER = 3
_RANDOM_CHAINS = 3000
_RANDOM_SANDWICHES = 20_000

_NEIGHBOURS = ["", " ", "q", "x", "0", ".", "\n", "中", "Z", "(", "a ", "zq"]
_CONTEXTS = [("", ""), ("中", ""), ("q", ""), ("", "q")]
"""A letter before or after keeps a prefix space or a word's end from joining the piece."""

_REGEX_CONSTRUCT = re.compile(r"\\[pPx]\{[^}]*\}|\\[A-Za-z]|\(\?[a-z<]*[:=!]|\{[0-9,]*\}")
"""A character class, a group's opening or a counted repeat: none has any literal text."""
_REGEX_ESCAPE_OR_OPERATOR = re.compile(r"\\(.)|[][()?*+^$]")
_REGEX_REPEAT_COUNT = re.compile(r"(?<=[{,])[0-9]{1,3}(?=[,}])")


def direct_probes(change: Change, surfaces: PieceSurfaces) -> list[str]:
    """Return what the change names, alone and between a few neighbouring characters."""
    texts = []
    for token in even_sample(change.affected_tokens, _MOST_TOKENS):
        texts += general.around(token)
    texts += change.affected_tokens

    cores = []
    for surface in _affected_surfaces(change, surfaces):
        cores += texts_containing(surface)
    for literal in _setting_strings(change):
        cores += [literal, *_rough_matches(literal)]
    for length in setting_numbers(change):
        if length < _LONGEST_RUN:
            cores += [unit * count for unit in "a1" for count in (length, length + 1)]

    neighbours = _NEIGHBOURS if len(cores) < _FEW_CORES else _NEIGHBOURS[:3]
    distinct_cores = dict.fromkeys(cores)
    for before, after in product(neighbours, neighbours):
        texts += [before + core + after for core in distinct_cores]
    for literal in _setting_strings(change):
        texts += [
            text for match in regex_examples.examples(literal) for text in (match, f"a {match}")
        ]
    return texts


def competition_probes(change: Change, surfaces: PieceSurfaces) -> Iterator[list[str]]:
    """Yield batches in which a changed piece competes with others for the same text.

    Only there does a rank or a score show. The likeliest batches come first, and each is made
    only when it is asked for.
    """
    changed = _affected_surfaces(change, surfaces)
    if not changed:
        return
    # The changed pieces against each other, and against those that they passed in rank.
    passed = change.passed[:_MOST_PASSED] if isinstance(change, SingleMergeMove) else ()
    passed_surfaces = surfaces.of_spellings(map("".join, even_sample(passed, _MOST_RIVALS)))
    rivals = list(dict.fromkeys([*passed_surfaces, *changed]))
    rival_index = OverlapIndex.of(rivals)
    yield _overlapped(changed, rival_index, contexts=4)

    # An added token can hide a piece from all but text that the normalizer turns into it.
    plain = _as_texts(changed, contexts=2)
    yield [form for text in plain for form in (normalize("NFD", text), text.upper())]

    # The longer pieces that are built from a changed one.
    cores = changed[:_FEW_PIECES]
    if len(rivals) < _FEW_PIECES:
        cores += rivals
    has_a_core = re.compile(b"|".join(map(re.escape, cores))).search
    containing = sorted(filter(has_a_core, surfaces.all), key=len)
    yield _as_texts(even_sample(containing, _TEXTS_PER_BATCH // 4), contexts=4)

    # Both kinds against the rivals, and against the whole vocabulary.
    yield _overlapped(changed, surfaces.overlap_index, contexts=2)
    yield _overlapped(containing[:2000], rival_index, contexts=2)
    yield _overlapped(containing[:200], surfaces.overlap_index, contexts=1)

    # A changed piece beside each short piece.
    short = sorted(surfaces.all, key=len)[: _TEXTS_PER_BATCH // 4 // len(cores)]
    adjacent = []
    for core, other in product(cores, short):
        adjacent += [core + other, other + core]
    yield _as_texts(adjacent, contexts=2)

    yield _as_texts(_random_combinations(cores, short, surfaces.overlap_index), contexts=1)


def setting_numbers(change: Change) -> list[int]:
    """Return the integers in a changed step, any of which may be a length."""
    return [value for value in _setting_values(change) if type(value) is int]


def _setting_strings(change: Change) -> list[str]:
    """Return the strings and patterns in a changed step, but no table that is stored as one."""
    strings = [value for value in _setting_values(change) if isinstance(value, str)]
    return [string for string in strings if len(string) < _LONGEST_LITERAL]


def _setting_values(change: Change) -> Iterable[object]:
    match change:
        case StepChange():
            return leaves(change.step, without="type")
        case SettingChange(stage=Stage.MODEL):
            return leaves([change.old_value, change.new_value], without="type")
        case SettingChange():  # A Split's new behavior shows only where its pattern matches.
            return leaves([change.old_step, change.new_step], without="type")
    return ()


def _rough_matches(pattern: str) -> list[str]:
    """Return a regex's literal alternatives, its characters, and runs just past its counts."""
    plain = _REGEX_CONSTRUCT.sub("", pattern)
    words = [_REGEX_ESCAPE_OR_OPERATOR.sub(r"\1", part) for part in plain.split("|")]
    lengths = {int(count) + 1 for count in _REGEX_REPEAT_COUNT.findall(pattern)}
    runs = [unit * length for length in sorted(lengths) for unit in "a0 .\n"]
    return [word for word in words if word] + sorted(set(plain)) + runs


def _affected_surfaces(change: Change, surfaces: PieceSurfaces) -> list[bytes]:
    pieces = even_sample(change.affected_pieces, _MOST_PIECES)
    return [surface for surface in surfaces.of_spellings(pieces) if surface]


def _overlapped(cores: Sequence[bytes], index: OverlapIndex, contexts: int) -> list[str]:
    """Overlap each core with pieces of the index. The cores share a batch's budget evenly."""
    share = _TEXTS_PER_BATCH // contexts // max(len(cores), 1) + 1
    overlaps: list[bytes] = []
    for core in cores:
        overlaps += islice(index.overlaps(core, most=share // len(core) + 8), 2 * share)
    return _as_texts(overlaps, contexts)


def _random_combinations(
    cores: list[bytes], short: list[bytes], index: OverlapIndex
) -> Iterator[bytes]:
    """Yield longer competitions, the same on every run: an overlap that is overlapped again, or
    that stands between two short pieces."""
    choose = random.Random(0).choice
    overlaps: list[bytes] = []
    for core in cores:
        overlaps += islice(index.overlaps(core, most=200), 2000)
    overlaps = overlaps or cores
    for _ in range(_RANDOM_CHAINS):
        chains = islice(index.overlaps(choose(overlaps), most=3), 30)
        chain = choose([b"", *chains])
        ending = choose([b"", choose(short)])
        yield chain + ending
    for _ in range(_RANDOM_SANDWICHES):
        yield choose(short) + choose(overlaps) + choose(short)


def _as_texts(cores: Iterable[bytes], contexts: int) -> list[str]:
    """Make valid texts of the bytes, and put each into the first few of `_CONTEXTS`."""
    texts = []
    for core in dict.fromkeys(cores):
        if core:
            texts += texts_containing(core)[:_TEXTS_PER_PARTIAL_CHARACTER]
    return [before + text + after for before, after in _CONTEXTS[:contexts] for text in texts]
