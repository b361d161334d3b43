"""Read the start of a large file on the Hub by range requests, and leave the rest there."""

import re
import sys
from collections.abc import Generator

from tokviz.loading.hub_requests import HubError

_FIRST_WINDOW = 1 << 20
_CONTENT_RANGE = re.compile(r"bytes ([0-9]+)-[0-9]+/([0-9]+|\*)")


class RemoteFile:
    """A file of one commit, to be read from its start, within `hub_requests.impatient`.

    Each request asks for half as much again as has come. A server that ignores `Range` sends the
    whole file, which is read only as far as needed. The client follows a redirect, as to a CDN, and
    drops the token if that leads to another host or port.
    """

    def __init__(self, url: str, commit: str) -> None:
        self._url, self._commit = url, commit
        self._stated_size = self.check_commit()
        self.size = sys.maxsize if self._stated_size is None else self._stated_size
        """The file's size in bytes, if the server has told it."""
        self._received = 0
        self._chunks = self._all_chunks()
        self._unread = bytearray()

    def check_commit(self) -> int | None:
        """Ask whether the address still leads to the commit, and return the file's size.

        Some mirrors tell the commit only in the answer to a HEAD.
        """
        from huggingface_hub import get_hf_file_metadata

        metadata = get_hf_file_metadata(self._url)
        if not metadata.commit_hash:
            raise ValueError("no commit")
        if metadata.commit_hash != self._commit:
            raise HubError("the file changed while it was read. Try again")
        return metadata.size

    def read(self, count: int) -> bytes:
        """Return the next `count` bytes, or fewer at the file's end."""
        while len(self._unread) < count and (chunk := next(self._chunks, b"")):
            self._unread += chunk
        data, self._unread = bytes(self._unread[:count]), self._unread[count:]
        return data

    def close(self) -> None:
        self._chunks.close()

    def _all_chunks(self) -> Generator[bytes, None, None]:
        from huggingface_hub import get_session
        from huggingface_hub.utils import (  # type: ignore[attr-defined]
            build_hf_headers,
            hf_raise_for_status,
        )

        while (start := self._received) < self.size:
            last = start + max(_FIRST_WINDOW, start // 2) - 1
            wanted = {"Range": f"bytes={start}-{last}", "Accept-Encoding": "identity"}
            with get_session().stream(
                "GET", self._url, headers=build_hf_headers() | wanted, follow_redirects=True
            ) as response:
                if response.status_code == 416 and self._stated_size is None:  # Past its end.
                    break
                hf_raise_for_status(response)
                is_whole = response.status_code != 206
                if is_whole:
                    at, size = 0, response.headers.get("Content-Length", "")
                elif sent := _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", "")):
                    at, size = int(sent[1]), sent[2]
                if not (is_whole or (sent and at <= start)):
                    raise ValueError("another range")
                if size.isdecimal() and self._stated_size not in (None, int(size)):
                    raise ValueError("another file")
                for chunk in response.iter_bytes():
                    new, at = chunk[self._received - at :], at + len(chunk)
                    if new:
                        self._received = at
                        yield new
            if is_whole:
                break
            if self._received == start:
                raise ValueError("an empty range")
