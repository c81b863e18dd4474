#!/usr/bin/env python3
"""Measures what learning costs, and checks skills against the format's own validator.

Usage: measure.py SAVANT speed
       measure.py SAVANT formats VALIDATOR [FOLDER...]

`speed` times a failing step with capture on and off, from the scripted model's answer to its next
request, and then `savant experiences dedup` on copies of a captured record.
`formats` drafts skills with awkward text, imports those in each FOLDER, and gives all of them and
the shipped ones to VALIDATOR, which is `agentskills` from the package skills-ref.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar

Call = tuple[str, dict[str, str]]

STEPS = 200
ROUNDS = 5
SHIPPED = Path(__file__).resolve().parents[2] / "crates/learning/skills"
AWKWARD = [
    "Use when: a colon, a # and 'quotes' \"too\".",
    "- starts like a list --- and has a rule",
    "{flow} [style] & *stars* | é 日本語",
    "true",
    "two\nlines",
    "x" * 1024,
]


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    calls: ClassVar[list[Call]] = []
    step_ms: ClassVar[list[float]] = []
    answered_at = 0.0

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        Model.step_ms.append((time.perf_counter() - Model.answered_at) * 1e3)
        self.rfile.read(int(self.headers["Content-Length"]))
        delta: dict[str, object] = {"content": "Done."}
        if Model.calls:
            name, arguments = Model.calls.pop(0)
            function = {"name": name, "arguments": json.dumps(arguments)}
            delta = {"tool_calls": [{"index": 0, "id": "c", "function": function}]}
        chunk = json.dumps({"choices": [{"delta": delta, "finish_reason": "stop"}]})
        body = f"data: {chunk}\n\ndata: [DONE]\n\n".encode()
        head = f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {len(body)}"
        Model.answered_at = time.perf_counter()
        self.wfile.write(f"{head}\r\n\r\n".encode() + body)


def savant(*arguments: str, check: bool = True) -> str:
    command = [sys.argv[1], *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=check).stdout


def turn(calls: list[Call]) -> list[float]:
    """The time of each step."""
    Model.calls, Model.step_ms = list(calls), []
    savant("run", "--yes", "go")
    return Model.step_ms[1:]


def capture() -> None:
    Path("file").write_text("text\n")
    noise = "seq 1 4000; echo error: it broke; exit 2"
    kinds: dict[str, list[Call]] = {
        "an edit": [
            ("str_replace", {"path": "file", "old": f"absent {step}", "new": "x"})
            for step in range(STEPS)
        ],
        "a command with 19 kB of output": [
            ("run_command", {"command": f"{noise} # {step}"}) for step in range(STEPS // 4)
        ],
    }
    for kind, calls in kinds.items():
        times: dict[str, list[float]] = {"true": [], "false": []}
        for setting in ROUNDS * list(times):
            savant("config", "set", "learning.capture", setting)
            times[setting] += turn(calls)
        on, off = (statistics.median(steps) for steps in times.values())
        print(f"{kind} that fails: {on:.2f} ms with capture, {off:.2f} without, {on - off:+.2f}")


def grouping() -> None:
    traces = Path("dev/experiences/raw-traces.jsonl")
    record, now, dice = (
        json.loads(traces.read_text().splitlines()[0]),
        datetime.now(UTC),
        random.Random(1),
    )
    for size, kinds in [(100_000, 1_000), (1_000_000, 10_000), (1_000_000, 1_000_000)]:
        with traces.open("w") as file:
            for number in range(size):
                kind = number if kinds == size else int(dice.random() ** 3 * kinds)
                at = now - timedelta(seconds=10 * (size - number))
                own = {"at": at.isoformat(), "pattern": f"{kind:012x}", "input": f"{number:012x}"}
                file.write(json.dumps(record | own, separators=(",", ":")) + "\n")
        runs = []
        for _ in range(ROUNDS):
            started = time.perf_counter()
            total = savant("experiences", "dedup").splitlines()[-1].split(";")[0]
            runs.append(time.perf_counter() - started)
        megabytes = traces.stat().st_size / 1e6
        print(f"{total}, {megabytes:.0f} MB: {statistics.median(runs):.2f} s")


def formats(validator: str, folders: list[str]) -> bool:
    head = "---\nimmutable: true\ntags: [a, b]\nmetadata: {n: 1}\n---\n"
    drafts = [
        {"name": f"drafted-{number}", "description": text, "content": head * (number % 2) + "Go."}
        for number, text in enumerate(AWKWARD)
    ]
    turn([("skill_manage", {"action": "create"} | draft) for draft in drafts])
    groups = {
        "shipped": sorted(SHIPPED.iterdir()),
        "drafted": [Path(".agents/skills/.quarantine", draft["name"]) for draft in drafts],
    }
    is_sound = True
    for folder in folders:
        lines = savant("skills", "import", "--json", folder, check=False).splitlines()
        results = [json.loads(line) for line in lines]
        refused = [result["error"] for result in results if "error" in result]
        lacks = Counter(bool(result["lacks"]) for result in results if "lacks" in result)
        print(
            f"{folder}: {lacks[False]} can run here, {lacks[True]} lack something",
            *refused,
            sep="\n  ",
        )
        names = [result["name"] for result in results if "name" in result]
        for name in names:
            savant("skills", "trust", name, "--yes")
        groups[f"imported from {folder}"] = [Path(".agents/skills", name) for name in names]
        is_sound &= len(names) >= 10
    for group, skills in groups.items():
        runs = [
            subprocess.run([validator, "validate", skill], stdout=subprocess.DEVNULL, check=False)
            for skill in skills
        ]
        valid = sum(run.returncode == 0 for run in runs)
        print(f"{group}: {valid} of {len(skills)} valid")
        is_sound &= valid == len(skills)
    return is_sound


def main() -> None:
    if len(sys.argv) < 3 or (sys.argv[2], len(sys.argv) > 3) not in [
        ("speed", False),
        ("formats", True),
    ]:
        sys.exit(__doc__)
    sys.argv[1] = str(Path(sys.argv[1]).resolve())
    paths = [str(Path(path).absolute()) for path in sys.argv[3:]]
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SAVANT_HOME"] = f"{scratch}/home"
        os.environ["SAVANT_BASE_URL"] = f"http://127.0.0.1:{server.server_port}/v1"
        os.environ["SAVANT_MODEL"] = "openai-compatible/x"
        os.mkdir(f"{scratch}/project")
        os.chdir(f"{scratch}/project")
        Path("protocol.config.yaml").write_text("version: 1\n")
        if sys.argv[2] == "speed":
            capture()
            grouping()
        elif not formats(paths[0], paths[1:]):
            sys.exit(1)


if __name__ == "__main__":
    main()
