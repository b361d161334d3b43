"""Fuzz the reader of rank files: `python -m fuzz.rank_file -max_total_time=60`.

Any file must either be refused with a `TokvizError`, or give a tokenizer that round-trips.
"""

import base64
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tokviz"]):
    import tokviz
    from tokviz.runtime.errors import TokvizError

# Enough well-formed lines for the file to be taken for a rank file.
FIRST_LINES = b"".join(b"%s %d\n" % (base64.b64encode(bytes([97 + n])), n) for n in range(12))
# Maps each byte to a character of a rank file, since random bytes seldom make a valid line.
TO_PLAUSIBLE = b"AQgw/+==0129  \n\n" * 16


def file_content(data):
    """Make a rank file of the fuzzer's data. Its first byte decides whether it is used raw."""
    if data[:1] < b"\x80":
        data = data.translate(TO_PLAUSIBLE)
    return FIRST_LINES + data


def main():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "ranks")

        def check(data):
            file.write_bytes(file_content(data))
            try:
                tokenizer = tokviz.load(file)
            except TokvizError:
                return
            assert tokenizer.inspect("abcabc").round_trip

        atheris.Setup(sys.argv, check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
