#!/usr/bin/env python3
"""Measures the terminal interfaces of coding agents. See README.md."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

sys.dont_write_bytecode = True
sys.path[:1] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "race")]

from racelib import cli, isolation, report, workload
from racelib.contestant import load_all
from racelib.trial import Lane

from terminal import history, scenarios
from terminal.console import Failure
from terminal.rows import ROWS
from terminal.scenarios import Result


def main() -> int:
    known = {name: entry for name, entry in load_all().items() if not entry.optional}
    options = _parse(list(known))
    contestants = [known[name] for name in options.only or known]
    isolation.enter()
    with cli.open_lanes(contestants, options) as lanes:
        versions = {lane.contestant.name: lane.version() for lane in lanes}
        results = list(_measure(lanes, options))
    summary = report.tabulate(ROWS, versions, results)
    if options.json:
        runs = [asdict(run) for run in results]
        options.json.write_text(json.dumps({"summary": summary, "runs": runs}))
    print(report.table(summary))
    return cli.conclude(results, lanes, options)


def _parse(names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    cli.add_lane_options(parser, names, timeout=60)
    add = parser.add_argument
    add("--runs", type=int, default=5, help="runs of each contestant (default: 5)")
    add("--events", type=int, default=10_000, help="in the conversation to resume; 0 skips it")
    return parser.parse_args()


def _measure(lanes: list[Lane], options: argparse.Namespace) -> Iterator[Result]:
    for lane in lanes:
        workload.generate(lane.root / "repo", 0)
    yield from _repeat("session", scenarios.session, lanes, options.runs)
    for lane in lanes:
        if lane.contestant.name == "savant" and options.events:
            yield from _resume(replace(lane, root=lane.root / "long"), options)


def _resume(lane: Lane, options: argparse.Namespace) -> Iterator[Result]:
    try:
        stored = history.make(lane, options.events)
    except Failure as failure:
        yield Result(lane.contestant.name, "resume", str(failure))
    else:
        yield from _repeat("resume", partial(scenarios.resume, stored=stored), [lane], options.runs)


def _repeat(
    name: str, scenario: Callable[[Lane, Result], None], lanes: list[Lane], runs: int
) -> Iterator[Result]:
    """Warms every lane with one unrecorded run. A lane that fails runs no more."""
    failed = []
    for turn, lane in [*((0, lane) for lane in lanes), *cli.take_turns(lanes, runs)]:
        if lane in failed:
            continue
        result = Result(lane.contestant.name, name)
        try:
            scenario(lane, result)
        except Failure as failure:
            result.failure = str(failure)
            failed.append(lane)
        outcome = "failed" if result.failure else f"{result.figures['prompt_ms']:.0f} ms"
        print(f"{name} {turn or 'warm-up'} {result.contestant}: {outcome}", file=sys.stderr)
        if turn or result.failure:
            yield result


if __name__ == "__main__":
    sys.exit(main())
