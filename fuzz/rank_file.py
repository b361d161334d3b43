"""Fuzz the reader of rank files: `python -m fuzz.rank_file -max_total_time=60`."""

import base64
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tokviz"]):
    import tokviz
    from tokviz.runtime.errors import TokvizError

# Enough well-formed lines for the file to be taken for a rank file.
START = b"".join(b"%s %d\n" % (base64.b64encode(bytes([97 + n])), n) for n in range(12))
PLAUSIBLE = (b"AQgw/+==0129  \n\n" * 16)[:256]


def main():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "ranks")

        def check(data):
            file.write_bytes(START + (data.translate(PLAUSIBLE) if data[:1] < b"\x80" else data))
            try:
                tokenizer = tokviz.load(file)
            except TokvizError:
                return
            assert tokenizer.inspect("abcabc").round_trip

        atheris.Setup(sys.argv, check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
