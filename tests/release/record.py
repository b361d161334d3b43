"""Record what this checkout gives: `python -m tests.release.record`, at the released commit."""

import json
import os
import tempfile
from contextlib import chdir
from pathlib import Path

from tests.browser import app, chromium
from tests.release import cases
from tests.release.inputs import STORED, write_inputs


def record():
    os.environ["COLUMNS"] = "100"
    results = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs(Path.cwd())
        for file, name in cases.SNAPSHOTS.items():
            for place in (STORED, "stored"):
                command = f"snapshot {name} --corpus lines.txt --out {place}/{file}.snapshot"
                assert cases.run_command(command)["status"] == 0
        results |= {command: cases.run_command(command) for command in cases.COMMANDS}
        results |= {expression: cases.evaluate(expression) for expression in cases.EXPRESSIONS}
    with app() as url, chromium() as browser:
        for name in cases.LINKS:
            page = browser.new_page()
            locators = cases.follow(page, url, name)
            page.wait_for_selector("[data-test-script-state=notRunning]")
            results[name] = {
                selector: found.all_text_contents() for selector, found in locators.items()
            }
            page.close()
    rows = ({"case": case, "gives": result} for case, result in results.items())
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    cases.RECORDING.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    record()
