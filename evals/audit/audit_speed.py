#!/usr/bin/env python3
"""Times `savant audit` on a repository's last commits. See README.md."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

SOURCES = ["*.rs", "*.py", "*.ts", "*.tsx", "*.js", "*.go"]


def git(repo: Path, *args: str) -> str:
    done = subprocess.run(["git", *args], cwd=repo, check=True, capture_output=True, text=True)
    return done.stdout


def timed(command: list[str], repo: Path, home: str) -> tuple[float, bytes]:
    env = os.environ | {"SAVANT_HOME": home}
    started = time.perf_counter()
    done = subprocess.run(command, cwd=repo, env=env, capture_output=True, check=False)
    return time.perf_counter() - started, done.stdout


def static(savant: str, repo: Path, commits: list[str], home: str) -> None:
    """The caches are as warm as they are after the commit before."""
    git(repo, "checkout", "-q", f"{commits[0]}~1")
    timed([savant, "index"], repo, home)
    times = []
    for commit in commits:
        git(repo, "checkout", "-q", commit)
        times.append(timed([savant, "audit", "--static", "--base", "HEAD~1"], repo, home)[0] * 1000)
    files = git(repo, "ls-files", "-z", "--", *SOURCES).split("\0")[:-1]
    lines = sum((repo / name).read_bytes().count(b"\n") for name in files)
    tenths = statistics.quantiles(times, n=10)
    print(f"{lines} lines, {len(times)} commits: median {tenths[4]:.0f} ms, ", end="")
    print(f"nine in ten under {tenths[8]:.0f} ms, slowest {max(times):.0f} ms")


def whole(savant: str, repo: Path, commits: list[str], home: str, check: str) -> None:
    """The project's own check is timed on the commit, with the build of the commit before."""
    ratios = []
    for commit in commits:
        git(repo, "checkout", "-q", f"{commit}~1")
        timed(["sh", "-c", check], repo, home)
        git(repo, "checkout", "-q", commit)
        audit, output = timed([savant, "audit", "--json", "--fresh", "--base=HEAD~1"], repo, home)
        own, _ = timed(["sh", "-c", check], repo, home)
        outcome = json.loads(output)
        ratios += [audit / own] * (outcome["verdict"] == "verified")
        print(f"{commit[:8]} {outcome['verdict']:12} {audit:5.1f} s / {own:5.1f} s = ", end="")
        print(f"{audit / own:.2f}, {len(outcome['experiments'])} experiments", flush=True)
    print(f"verified: median {statistics.median(ratios):.2f} times, at most {max(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("savant", type=Path)
    parser.add_argument(
        "repo", type=Path, help="a clone of its own, in which commits are checked out"
    )
    parser.add_argument("--commits", type=int, default=100)
    parser.add_argument("--grep", default="", help="only commits whose message has this")
    parser.add_argument(
        "--check", help="the project's test command, to time the whole audit beside"
    )
    args = parser.parse_args()
    savant, start = str(args.savant.resolve()), git(args.repo, "rev-parse", "HEAD").strip()
    chosen = ["--no-merges", "--reverse", f"-{args.commits}", "-i", f"--grep={args.grep}"]
    commits = git(args.repo, "rev-list", *chosen, "HEAD", "--", *SOURCES).split()
    with tempfile.TemporaryDirectory() as home:
        try:
            if args.check:
                whole(savant, args.repo, commits, home, args.check)
            else:
                static(savant, args.repo, commits, home)
        finally:
            git(args.repo, "checkout", "-q", start)


if __name__ == "__main__":
    main()
