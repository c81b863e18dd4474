"""What a contestant costs while nothing happens."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from racelib import isolation

from .console import Console

SETTLE_SECONDS, IDLE_SECONDS = 3, 5


def measure(console: Console, state: str) -> dict[str, float]:
    """Memory, CPU time and context switches, under names that begin with `state`."""
    console.listen(SETTLE_SECONDS)
    cpu, switches = _cpu_seconds(), _switches()
    console.listen(IDLE_SECONDS)
    cpu = _cpu_seconds() - cpu
    switched = sum(count - switches.get(thread, 0) for thread, count in _switches().items())
    rss, pss = isolation.tree_memory()
    figures = {"rss_mib": rss, "pss_mib": pss, "cpu_ms": max(0, cpu * 1000), "switches": switched}
    return {f"{state}_{name}": figure for name, figure in figures.items()}


def _cpu_seconds() -> float:
    """Of every process, with its ended threads and the children that it has reaped."""
    total = 0.0
    for pid in isolation.descendants():
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            children = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
            # The clock of clock_getcpuclockid(3), which is far finer than the ticks in /proc.
            total += time.clock_gettime(~pid << 3 | 2) + children
    return total


def _switches() -> dict[Path, int]:
    counts = {}
    for pid in isolation.descendants():
        with suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                with suppress(OSError):
                    found = re.findall(r"ctxt_switches:\s+(\d+)", (thread / "status").read_text())
                    counts[thread] = sum(map(int, found))
    return counts
