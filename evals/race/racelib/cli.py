"""Command line: install the peers, or race them."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from . import isolation, report
from .contestant import Contestant, load_all
from .trial import SCENARIOS, Lane, Result


def main() -> int:
    known = load_all()
    options = _parse(list(known))
    names = options.only or [name for name, entry in known.items() if not entry.optional]
    contestants = [known[name] for name in names]
    if options.install:
        return _install(contestants, options.install)
    isolation.enter()
    versions, results = _load(options.json) if options.append else ({}, [])
    with open_lanes(contestants, options) as lanes:
        for lane in lanes:
            name, version = lane.contestant.name, lane.version()
            if versions.setdefault(name, version) != version:
                sys.exit(f"race: cannot pool {name} {version} with {versions[name]}")
        for result in _race(lanes, options):
            results.append(result)
            if options.json:
                _save(options.json, versions, results)
    print(report.table(report.summarize(versions, results)))
    return conclude(results, lanes, options)


def conclude(results: Sequence[report.Run], lanes: list[Lane], options: argparse.Namespace) -> int:
    """Prints the failures, and returns the exit status."""
    failures = [run for run in results if run.failure]
    for run in failures:
        print(f"FAILED {run.contestant} {run.scenario}: {run.failure}")
    missing = options.only and len(lanes) < len(options.only)
    return 1 if failures or missing or not lanes else 0


def path(text: str) -> Path:
    return Path(text).resolve()


def add_lane_options(parser: argparse.ArgumentParser, names: list[str], timeout: float) -> None:
    """The options that every comparison of the contestants takes."""
    add = parser.add_argument
    add(
        "--peers",
        type=path,
        metavar="DIR",
        default=os.environ.get("RACE_PEERS"),
        help="where the peers are installed (default: $RACE_PEERS)",
    )
    add("--only", nargs="+", choices=names, help="leave out the other contestants")
    add("--timeout", type=float, default=timeout, help="seconds to wait (default: %(default)s)")
    add("--json", type=path, metavar="FILE", help="also write the summary and every run")
    add("--keep", type=_new_path, metavar="DIR", help="work in a new DIR, and keep the logs")


def _new_path(text: str) -> Path:
    if path(text).exists():
        raise argparse.ArgumentTypeError("needs a folder that does not exist yet")
    return path(text)


def _parse(names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="race", description="Race coding agents; see README.md.")
    add_lane_options(parser, names, timeout=600)
    add = parser.add_argument
    add("--install", type=path, metavar="DIR", help="install the pinned peers from npm and exit")
    add("--scenarios", nargs="+", choices=list(SCENARIOS), default=list(SCENARIOS))
    add("--runs", type=int, default=5, help="runs of each scenario but long (default: 5)")
    add("--long-runs", type=int, default=1, help="runs of the long scenario (default: 1)")
    add("--append", action="store_true", help="pool with the runs already in the --json file")
    options = parser.parse_args()
    if options.append and not options.json:
        parser.error("--append needs --json")
    return options


def _install(contestants: list[Contestant], peers: Path) -> int:
    packages = {entry.npm: entry.install_dir(peers) for entry in contestants if entry.npm}
    # Install scripts stay off: they would start a peer outside the network namespace.
    npm = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--save-exact"]
    codes = [
        subprocess.run([*npm, "--prefix", str(folder), package], check=False).returncode
        for package, folder in packages.items()
    ]
    return 1 if any(codes) else 0


def _save(file: Path, versions: dict[str, str], results: list[Result]) -> None:
    runs = [asdict(run) for run in results]
    file.write_text(json.dumps({"summary": report.summarize(versions, results), "runs": runs}))


def _load(file: Path) -> tuple[dict[str, str], list[Result]]:
    if not file.exists():
        return {}, []
    document = json.loads(file.read_text())
    return document["summary"]["version"], [Result(**run) for run in document["runs"]]


@contextmanager
def open_lanes(contestants: list[Contestant], options: argparse.Namespace) -> Iterator[list[Lane]]:
    # Codex will not set up its helper programs in a home under /tmp.
    with tempfile.TemporaryDirectory(prefix="race-", dir="/var/tmp") as scratch:
        root = options.keep or Path(scratch)
        lanes = []
        for contestant in contestants:
            if binary := contestant.locate(options.peers):
                lanes.append(Lane(contestant, binary, root / contestant.name, options.timeout))
            else:
                print(f"skipped {contestant.name}: not installed", file=sys.stderr)
        yield lanes


def take_turns(lanes: list[Lane], runs: int) -> Iterator[tuple[int, Lane]]:
    """Interleaves the lanes, rotating which goes first."""
    for turn in range(runs):
        for index in range(len(lanes)):
            yield turn + 1, lanes[(turn + index) % len(lanes)]


def _race(lanes: list[Lane], options: argparse.Namespace) -> Iterator[Result]:
    """Warms every lane up, then lets them take turns."""
    ready = []
    for lane in lanes:
        warm_up = lane.run(SCENARIOS["task"])
        if warm_up.failure:
            yield warm_up
        else:
            ready.append(lane)
    for name in options.scenarios:
        for turn, lane in take_turns(ready, options.long_runs if name == "long" else options.runs):
            result = lane.run(SCENARIOS[name])
            outcome = result.failure or f"{result.wall_ms:.0f} ms"
            print(f"{name} {turn} {result.contestant}: {outcome}", file=sys.stderr)
            yield result
