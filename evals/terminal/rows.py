"""The rows of the table."""

from collections.abc import Callable
from statistics import median

from racelib.report import Cell, percentile

from .idle import IDLE_SECONDS
from .scenarios import Result

Metric = Callable[[list[Result]], Cell]
Row = tuple[str, str, Metric]


def _medians(*names: str) -> Metric:
    return lambda runs: [median(run.figures[name] for run in runs) for name in names]


def _echo(runs: list[Result]) -> Cell:
    times = [ms for run in runs for ms in run.echo_ms]
    return [median(times), percentile(times, 0.99), max(times)]


def _idle(when: str, scenario: str, state: str) -> list[Row]:
    memory = _medians(f"{state}_rss_mib", f"{state}_pss_mib")
    work = _medians(f"{state}_cpu_ms", f"{state}_switches")
    return [
        (f"idle {when}: RSS / PSS, MiB", scenario, memory),
        (f"idle {when}: CPU ms / switches in {IDLE_SECONDS} s", scenario, work),
    ]


ROWS: list[Row] = [
    ("start to a prompt that takes keys, ms", "session", _medians("prompt_ms")),
    *_idle("after start", "session", "started"),
    ("key echo in a stream: median / p99 / max, ms", "session", _echo),
    *_idle("after a turn", "session", "answered"),
    ("resume to last words and prompt, ms", "resume", _medians("prompt_ms")),
    ("events in that conversation", "resume", _medians("events")),
    *_idle("after resuming", "resume", "resumed"),
    ("runs", "session", lambda runs: str(len(runs))),
]
