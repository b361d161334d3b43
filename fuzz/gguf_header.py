"""Fuzz the GGUF reader: `python -m fuzz.gguf_header -max_total_time=120 [CORPUS_DIRECTORY]`.

Any file must either be refused with a `TokvizError` that names it, or give a tokenizer that works.
What the fuzzer finds belongs in tests/formats/test_gguf_damage.py.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tokviz.formats.gguf"]):
    from tests import gguf_files
    from tokviz.formats.gguf.short_strings import short_strings

FIXED_HEADER_BYTES = 24  # The magic, the version and two counts. A string comes next.


def check_short_strings(data: bytes) -> None:
    """Check that the strings which the fast reader finds, written back, are the bytes it read.

    Only lists far longer than the fuzzer's files reach that reader, so it is fed directly.
    """
    strings, size = short_strings(data, len(data))
    encoded = [string.encode(errors="surrogateescape") for string in strings]
    assert b"".join(len(string).to_bytes(8, "little") + string for string in encoded) == data[:size]


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        seeds, file = Path(directory, "seeds"), Path(directory, "model.gguf")
        seeds.mkdir()
        for name, fields in gguf_files.TINY.items():
            gguf_files.write(seeds / name, **fields)
            gguf_files.write(seeds / f"{name}-big-endian", big_endian=True, **fields)

        def check(data: bytes) -> None:
            file.write_bytes(data)
            gguf_files.check_refused_or_working(file)
            check_short_strings(data[FIXED_HEADER_BYTES:])

        atheris.Setup([sys.argv[0], "-timeout=5", *sys.argv[1:], str(seeds)], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
