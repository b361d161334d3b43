"""The sample texts, by name."""

from tokviz.runtime.resources import SAMPLE_TEXTS

_TITLES = {
    "arb_Arab": "Arabic",
    "deu_Latn": "German",
    "ell_Grek": "Greek",
    "eng_Latn": "English",
    "fra_Latn": "French",
    "hin_Deva": "Hindi",
    "hye_Armn": "Armenian",
    "jpn_Jpan": "Japanese",
    "kor_Hang": "Korean",
    "rus_Cyrl": "Russian",
    "spa_Latn": "Spanish",
    "swh_Latn": "Swahili",
    "tha_Thai": "Thai",
    "tur_Latn": "Turkish",
    "vie_Latn": "Vietnamese",
    "zho_Hans": "Chinese",
    "unicode": "Unicode traps",
    "whitespace": "White space",
    "yaml": "YAML",
}


def sample_title(name: str) -> str:
    """Return the title under which a sample is offered."""
    return _TITLES.get(name, name.capitalize())


def topic_samples() -> dict[str, str]:
    """Return the samples that each show one kind of text, by name."""
    return _read("topics")


def parallel_samples() -> dict[str, str]:
    """Return one text in several languages, by language code. Line N says the same in each."""
    return _read("parallel")


def _read(folder: str) -> dict[str, str]:
    paths = sorted((SAMPLE_TEXTS / folder).glob("*.txt"), key=lambda p: sample_title(p.stem))
    return {path.stem: path.read_bytes().decode() for path in paths}
