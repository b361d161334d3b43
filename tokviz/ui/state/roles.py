"""What a visitor may do. `ui/access.py` tells which role a connection has."""

from enum import Enum, auto


class Role(Enum):
    OWNER = auto()
    """Started the app. Nobody else names paths, writes to disk, or uses the Hub or its cache."""
    GUEST = auto()
    """Opens the demos, their own uploads, and what lies under the paths given at launch."""
    UNINVITED = auto()
    """A guest of an app that was not shared. Gets only the corpora that any account can read."""
