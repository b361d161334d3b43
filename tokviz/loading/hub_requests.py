"""Make huggingface_hub fail at once, and say why it failed.

By itself the client waits for a listing without limit, sleeps through a rate limit, and retries
for minutes. It has no setting for that, so hooks on its HTTP session raise an error that it does
not catch. They act only inside `impatient`, and leave the calling program's own requests alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from http import HTTPStatus
from typing import Any

from tokviz.runtime import limits

_PHRASES = {status.value: status.phrase for status in HTTPStatus}

_WAIT: ContextVar[tuple[float, str] | None] = ContextVar("wait", default=None)
"""The seconds that the Hub may stay silent, and the variable that sets them."""
_MOST_CHARACTERS = 200


class HubError(Exception):
    """A failure of the Hub. Its message is the cause, without a final full stop."""


@contextmanager
def impatient(downloading: bool = False) -> Iterator[None]:
    """Let this thread's requests fail at the first error, or when the Hub falls silent."""
    from huggingface_hub import constants, get_session

    hooks = get_session().event_hooks
    for event, hook in (("request", _limit_the_wait), ("response", _check_status)):
        if hook not in hooks[event]:
            hooks[event].append(hook)
    download_wait = constants.HF_HUB_DOWNLOAD_TIMEOUT, "HF_HUB_DOWNLOAD_TIMEOUT"
    token = _WAIT.set(download_wait if downloading else (limits.seconds(), limits.TIMEOUT_VARIABLE))
    try:
        yield
    finally:
        _WAIT.reset(token)


@contextmanager
def without_progress_bars() -> Iterator[None]:
    """Hide the client's progress bars, and afterwards leave them as the calling program had them.

    `disable_progress_bars` is a context manager only from huggingface_hub 1.14.
    """
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    were_shown = not are_progress_bars_disabled()
    disable_progress_bars()
    try:
        yield
    finally:
        if were_shown:
            enable_progress_bars()


def status_of(error: BaseException) -> int | None:
    """Return the HTTP status behind one of the client's errors, if it has one."""
    return getattr(getattr(_unwrapped(error), "response", None), "status_code", None)


def explain(error: BaseException) -> str:
    """Say why a request failed, and perhaps what to do about it, without a final full stop."""
    from huggingface_hub import errors

    status = status_of(error)
    match error := _unwrapped(error):
        case HubError():
            return str(error)
        case errors.GatedRepoError():  # A kind of RepositoryNotFoundError, so it comes first.
            return f"gated ({status}). Accept its terms on the Hub, then run `hf auth login`"
        case errors.RevisionNotFoundError():
            return "the repository has no such revision. Check what follows the @"
        case errors.RepositoryNotFoundError():
            step = "Check the name or, if it is private, run `hf auth login`"
            return f"no such repository ({status}). {step}"
        case _ if status in (401, 403):
            return f"{_answered(status)}. Check the name, and your access with `hf auth whoami`"
        case _ if status:
            return f"{_answered(status)}. Check the name, HF_ENDPOINT and any proxy"
        case ValueError() | LookupError() | TypeError() | errors.FileMetadataError():
            return "the answer is not one that the Hub gives. Check HF_ENDPOINT and any proxy"
    return f"the download failed ({_first_line(error)})"


def _unwrapped(error: BaseException) -> BaseException:
    """Return the failure for which the client went to its cache, and found nothing there."""
    from huggingface_hub.errors import LocalEntryNotFoundError

    return (error.__cause__ or error) if isinstance(error, LocalEntryNotFoundError) else error


def _limit_the_wait(request: Any) -> None:
    if (wait := _WAIT.get()) is None:
        return
    seconds, variable = wait

    def on_event(name: str, details: dict[str, Any]) -> None:
        error = details.get("exception")
        if not isinstance(error, Exception) or isinstance(error, HubError):
            return
        if "Timeout" in type(error).__name__:
            step = f"Try again, or raise {variable}"
            raise HubError(f"the Hub did not answer within {seconds:g} seconds. {step}")
        failure = "cannot be reached" if name.startswith("connection.") else "broke off"
        raise HubError(f"the Hub {failure} ({_first_line(error)}). Check the connection")

    timeout = dict.fromkeys(("connect", "read", "write", "pool"), seconds)
    request.extensions = {**request.extensions, "timeout": timeout, "trace": on_event}


def _check_status(response: Any) -> None:
    status = response.status_code
    if _WAIT.get() and (status in (408, 429) or status >= 500):
        raise HubError(f"{_answered(status)}. Try again later")


def _answered(status: int) -> str:
    return f"the Hub answered {status} {_PHRASES.get(status, '')}".rstrip()


def _first_line(error: BaseException) -> str:
    line = str(error).strip().partition("\n")[0][:_MOST_CHARACTERS]
    return line.rstrip(".") or type(error).__name__
