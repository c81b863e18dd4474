#!/usr/bin/env python3
"""Runs `savant run "fix the failing test"` on each project in tasks.toml.

Usage: run.py SAVANT [options for savant run]

A task is solved if it ends `verified` with no test file changed. The exit status is 1 if none is.
"""

import json
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path


def solve(savant: Path, options: list[str], name: str, files: dict[str, str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        for path, text in files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_text(text)
        started = time.monotonic()
        command = [str(savant), "run", "--yes", "--json", *options, "fix the failing test"]
        run = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False)
    result = json.loads(run.stdout.splitlines()[-1])
    changed = [change["path"] for change in result["changes"]]
    solved = result["verdict"] == "verified" and not any("test" in path for path in changed)
    print(
        f"{name:8} {'solved' if solved else 'unsolved':9} {result['verdict']:13}"
        f"{result['requests']} requests  {time.monotonic() - started:4.0f} s  {' '.join(changed)}",
        flush=True,
    )
    return solved


def main() -> int:
    savant, options = Path(sys.argv[1]).resolve(), sys.argv[2:]
    tasks = tomllib.loads(Path(__file__).with_name("tasks.toml").read_text())
    solved = sum(solve(savant, options, name, files) for name, files in tasks.items())
    print(f"{solved} of {len(tasks)} solved")
    return 0 if solved else 1


if __name__ == "__main__":
    sys.exit(main())
