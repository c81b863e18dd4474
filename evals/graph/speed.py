#!/usr/bin/env python3
"""Times the code index on a copy of the `large` corpus, beside codegraph if that is given.

Usage: speed.py CORPUS SAVANT [CODEGRAPH]
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 3
SYMBOL = "force_bytes"
EDITED = "django/django/utils/encoding.py"


def timed(command: list[str], root: Path) -> tuple[float, float]:
    """Milliseconds, and the peak memory of its largest process in MB."""
    started = time.perf_counter()
    child = subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return (time.perf_counter() - started) * 1e3, usage.ru_maxrss / 1e3


def measure(root: Path, store: Path, commands: list[list[str]]) -> dict[str, float]:
    first, refresh, callers = commands
    firsts, refreshes = [], []
    for _ in range(RUNS):
        shutil.rmtree(store, ignore_errors=True)
        firsts.append(timed(first, root))
    size = sum(file.stat().st_size for file in store.rglob("*") if file.is_file())
    for number in range(RUNS):
        with open(root / EDITED, "a", encoding="utf-8") as file:
            file.write(f"\ndef added_{time.time_ns()}():\n    return {SYMBOL}({number})\n")
        refreshes.append(timed(refresh, root)[0])
    return {
        "First index, ms": statistics.median(ms for ms, _ in firsts),
        "Its peak memory, MB": statistics.median(memory for _, memory in firsts),
        "On disk, MB": size / 1e6,
        "Refresh after one edit, ms": statistics.median(refreshes),
        "Callers from a new process, ms": statistics.median(
            timed(callers, root)[0] for _ in range(3 * RUNS)
        ),
    }


def main() -> None:
    corpus, savant, *peers = (str(Path(path).resolve()) for path in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        root, home = Path(shutil.copytree(corpus, Path(scratch, "large"))), Path(scratch, "home")
        os.environ.update(SAVANT_HOME=str(home), CODEGRAPH_TELEMETRY="0")
        index = [savant, "index"]
        columns = [measure(root, home, [index, index, [savant, "graph", "callers", SYMBOL]])]
        for peer in peers:
            steps = [["init", "-y", "."], ["sync", "."], ["callers", SYMBOL]]
            offline = [["unshare", "-n", peer, *step] for step in steps]
            columns.append(measure(root, root / ".codegraph", offline))
    for row in columns[0]:
        print(f"{row:32}", *(f"{column[row]:10.1f}" for column in columns))


if __name__ == "__main__":
    main()
