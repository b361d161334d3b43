"""Tokenizer files from the Hugging Face Hub and its local cache."""

import re
from pathlib import Path

from tokviz.formats.config_files import FILES
from tokviz.formats.detect import CUSTOMARY_NAMES
from tokviz.formats.flavor import META_FILE
from tokviz.runtime.errors import TokvizError

REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\S+)?", re.ASCII)

# No pattern here can match weights or code.
_FILES = [
    *CUSTOMARY_NAMES,
    "tokenizer.model.v[0-9]",
    "*.tiktoken",
    "original/tokenizer.model",
    *FILES,
    META_FILE,
]


def download(reference: str, files: list[str] = _FILES, offline: bool = False) -> Path:
    """The folder with the tokenizer files of `OWNER/NAME[@REVISION]`; cached ones when offline."""
    # Slow to import, and most runs never touch the Hub.
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    repository, _, revision = reference.partition("@")
    causes: list[tuple[type[Exception], str]] = [
        (errors.HFValidationError, "not a Hub name. Write hf:OWNER/NAME or hf:OWNER/NAME@REVISION"),
        (errors.GatedRepoError, "gated. Accept its terms on the Hub, then run `hf auth login`"),
        (
            errors.RevisionNotFoundError,
            "the repository has no such revision. Check what follows the @",
        ),
        (
            errors.RepositoryNotFoundError,
            "no such repository. Check the name or, if it is private, run `hf auth login`",
        ),
        (
            errors.LocalEntryNotFoundError,
            "the Hub is offline or refused it, and it is not in the local cache. "
            "Check the name and the connection, or give a local path",
        ),
    ]
    try:
        with disable_progress_bars():
            folder = snapshot_download(
                repository,
                revision=revision or None,
                allow_patterns=files,
                local_files_only=offline,
            )
    except Exception as error:  # The client lets its HTTP library's errors through.
        other = f"the download failed: {str(error).strip().partition(chr(10))[0]}"
        cause = next((cause for kind, cause in causes if isinstance(error, kind)), other)
        raise TokvizError(f"hf:{reference}: {cause.rstrip('.')}.") from error
    return Path(folder)


def cache_directory() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def cached_repository(directory: Path) -> str | None:
    """`OWNER/NAME`, if the directory is a snapshot in a Hub cache."""
    repository = directory.parent.parent.name
    if directory.parent.name == "snapshots" and repository.startswith("models--"):
        return repository.removeprefix("models--").replace("--", "/")
    return None
