"""Run a command, and turn bad input into a message.

Modules are imported late here, so that `--help` loads next to nothing.
"""

import io
import sys
from collections.abc import Sequence

from tokviz.cli import streams
from tokviz.cli.commands import COMMANDS, overview
from tokviz.runtime.errors import SHOWN_ERRORS, TokvizError, debugging

_WITH_A_WORKER = COMMANDS.keys() - {"serve", "completion"}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. With no command, open the app."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console is UTF-8.
    if argv is None:
        streams.guard()
    try:
        status = _run(list(sys.argv[1:] if argv is None else argv), owns_process=argv is None)
        sys.stdout.flush()
    except SHOWN_ERRORS as error:
        from tokviz.render.text.labels import visible

        if debugging():
            sys.excepthook(type(error), error, error.__traceback__)
        print(f"tokviz: {visible(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except Exception as error:  # A fault of tokviz's own must not pass for a difference.
        sys.excepthook(type(error), error, error.__traceback__)
        return 3
    return status


def _run(words: list[str], owns_process: bool) -> int:
    match words:
        case ["-h" | "--help", *_] | ["help"] | ["help", "help" | "-h" | "--help"]:
            print(overview())
            return 0
        case ["--version", *_]:
            from importlib.metadata import version

            print(f"tokviz {version('tokviz-inspector')}")
            return 0

    from tokviz.cli import parsing

    if words[:1] == ["help"]:
        if words[1] not in COMMANDS:
            parsing.refuse_mistyped_command(words[1])
            raise TokvizError(f"{words[1]}: no such command. `tokviz help` lists them.")
        words = [words[1], "--help"]
    if owns_process:
        _set_up_process(opens_tokenizers=bool({*words[:1]} & _WITH_A_WORKER))
    try:
        arguments = parsing.parse(words)
    finally:
        sys.stdout.flush()  # argparse exits after a command's help.
    status: int = arguments.run(arguments)
    return status


def _set_up_process(opens_tokenizers: bool) -> None:
    import atexit
    import gc
    import signal

    from tokviz.runtime.pools import SLOW
    from tokviz.runtime.processes import treat_hangup_as_termination
    from tokviz.runtime.quick_numpy import import_numpy
    from tokviz.runtime.workers import GC_THRESHOLD

    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # Spares a last search for garbage among all that was imported.
    if opens_tokenizers:  # The worker imports on another core, while this process does.
        SLOW.warm_up("tokviz.loading.tokenizer")
        import_numpy()

    def exit_cleanly(number: int, _: object) -> None:
        """Unwind as Ctrl-C does. A second signal must not interrupt the removal of scratch."""
        signal.signal(number, signal.SIG_IGN)
        sys.exit(128 + number)

    signal.signal(signal.SIGTERM, exit_cleanly)
    treat_hangup_as_termination()
