"""The words that name a next step, as the terminal and as the app put them.

An error is raised far below the surface that shows it, often in another process. So it holds the
terminal's words, and the app puts its own in their place.

>>> in_app(f"out: it exists. {OVERWRITE}")
'out: it exists. Name a new directory, or tick “Replace a tokenizer that is there”.'
"""

NAME_FIELD = "Name one with --field or --group-by."
NAME_DATA_FIELD = "Name one with --field."
GIVE_DEV_SET = "Give a parallel development set (--dev)."
OVERWRITE = "Name a new directory, or ask to replace it (--force)."
GIVE_VOCABULARY = "To see its pieces, name a tokenizer with --vocabulary."
ASSUME = "Change that with --assume, or under Options."
FILE_CHANGED = "it is no longer the file that was opened. Run again."
USE_AUDIT = "To check training data, run `tokviz audit`."
GIVE_DTYPE = "Say which with --dtype, such as uint16 or uint32."
NAME_CANDIDATES = "To find the one that did, name others with --candidates."
JOIN_MARKS = "To repair that, add --join-marks."
CHOOSE_PADDING = "Name one, as in --role pad=<pad>."

# No control of the app can take these steps, so it says where they are taken.
CONVERT = "Make a tokenizer.json of it first, with `tokviz convert`."
PULL_LFS = "Run `git lfs pull`."
LOG_IN = "run `hf auth login`"
ALLOW_MORE_TIME = "allow more seconds with TOKVIZ_TIMEOUT."
_INSTALL = "Run `pip install "

_IN_APP = {
    NAME_FIELD: "Name one under Files and fields.",
    NAME_DATA_FIELD: "Name one under Files and fields.",
    GIVE_DEV_SET: "Choose a corpus under “Parallel text to balance on”.",
    OVERWRITE: "Name a new directory, or tick “Replace a tokenizer that is there”.",
    GIVE_VOCABULARY: "To see its pieces, choose its vocabulary under Options.",
    ASSUME: "Change that under Options.",
    FILE_CHANGED: "it is no longer the file that was opened. Reload the page.",
    USE_AUDIT: "To check training data, open it on the Data page.",
    GIVE_DTYPE: "Choose it under “Width of bare ids”.",
    NAME_CANDIDATES: "To find the one that did, choose others in the sidebar.",
    JOIN_MARKS: "To repair that, tick “Join combining marks”.",
    CHOOSE_PADDING: "Name one under Roles, on the Edit page.",
    CONVERT: "Make a tokenizer.json of it first, with the convert command in a terminal.",
    PULL_LFS: "Fetch the file first, with `git lfs pull` in its repository.",
    LOG_IN: "log in on the machine that runs this app, with `hf auth login`",
    ALLOW_MORE_TIME: "start the app with more seconds in the environment variable TOKVIZ_TIMEOUT.",
    _INSTALL: "On the machine that runs this app, run `pip install ",
}


def install(packages: str) -> str:
    """Return the sentence that asks for some packages to be installed."""
    return f"{_INSTALL}{packages}`."


def in_app(message: str) -> str:
    """Reword a message so that it names the app's controls, and no flag."""
    for in_terminal, control in _IN_APP.items():
        message = message.replace(in_terminal, control)
    return message
