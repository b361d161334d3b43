"""Record what this checkout gives: `python -m tests.release.record`, at the released commit."""

import json
import tempfile
from contextlib import chdir
from pathlib import Path

from tests.release import cases
from tests.release.inputs import STORED, write_inputs


def record():
    results = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs(Path.cwd())
        for file, name in cases.SNAPSHOTS.items():
            for place in (STORED, "stored"):
                command = f"snapshot {name} --corpus lines.txt --out {place}/{file}.snapshot"
                assert cases.run_command(command)["status"] == 0
        results |= {command: cases.run_command(command) for command in cases.COMMANDS}
        results |= {expression: cases.evaluate(expression) for expression in cases.EXPRESSIONS}
    rows = ({"case": case, "gives": result} for case, result in results.items())
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    cases.RECORDING.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    record()
