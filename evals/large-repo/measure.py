#!/usr/bin/env python3
"""Measures what snapshots add to a turn in a repository of 50,000 files, beside `git status`.

Usage: measure.py SAVANT

The turn is a read, an edit and a command, from a scripted model that answers at once, and then a
check that passes at once. What it adds is its time there less its time in a repository of 10 files.
The store is warm.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

RUNS = 21
FILES_PER_FOLDER = 10
EDITED = "d0/d0/f0.py"


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    first_request_at = 0.0

    def do_POST(self) -> None:
        arrived = time.perf_counter()
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        step = sum(message["role"] == "tool" for message in request["messages"])
        if step == 0:
            Model.first_request_at = arrived
        calls = [
            ("read_files", {"paths": [EDITED]}),
            ("str_replace", {"path": EDITED, "old": "# end", "new": "x = 1\n# end"}),
            ("run_command", {"command": "true"}),
        ]
        delta: dict[str, object] = {"content": "Done."}
        for name, arguments in calls[step : step + 1]:
            function = {"name": name, "arguments": json.dumps(arguments)}
            delta = {"tool_calls": [{"index": 0, "id": f"c{step}", "function": function}]}
        chunk = json.dumps({"choices": [{"delta": delta, "finish_reason": "stop"}]})
        body = f"data: {chunk}\n\ndata: [DONE]\n\n".encode()
        head = f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {len(body)}"
        self.wfile.write(f"{head}\r\n\r\n".encode() + body)


def make_repository(root: Path, files: int) -> None:
    for number in range(files):
        folder = number // FILES_PER_FOLDER
        path = root / f"d{folder // 70}/d{folder % 70}/f{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 100 + "# end\n")
    (root / ".gitignore").write_text("*.log\nbuild/\n")
    (root / "protocol.config.yaml").write_text("commands: {test: exit}\n")
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"], ["gc", "-q"]):
        subprocess.run(git + arguments, cwd=root, check=True)


def timed(command: list[str], root: Path, status: int) -> tuple[float, float]:
    """Milliseconds in all, and to the first request."""
    started = time.perf_counter()
    run = subprocess.run(
        command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if run.returncode != status:
        sys.exit(f"{command} exited {run.returncode}: {run.stdout!r} {run.stderr!r}")
    return (time.perf_counter() - started) * 1e3, (Model.first_request_at - started) * 1e3


def main() -> None:
    turn = [
        str(Path(sys.argv[1]).resolve()),
        "run",
        "--yes",
        "--model",
        "openai-compatible/x",
        "go",
    ]
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SAVANT_HOME"] = f"{scratch}/home"
        os.environ["SAVANT_BASE_URL"] = f"http://127.0.0.1:{server.server_port}/v1"
        small, large = Path(scratch, "small"), Path(scratch, "large")
        make_repository(small, 10)
        make_repository(large, 50_000)
        os.sync()
        cases = [(["git", "status"], large, 0), (turn, small, 0), (turn, large, 0)]
        cold = [timed(*case) for case in cases][-1]
        rounds = [[timed(*case) for case in cases] for _ in range(RUNS)]
    git, in_small, in_large = (
        [statistics.median(figure) for figure in zip(*runs)] for runs in zip(*rounds)
    )
    added = in_large[0] - in_small[0]
    print(f"git status                    {git[0]:7.1f} ms")
    print(f"a turn adds                   {added:7.1f} ms, {added / git[0]:.2f} times that")
    print(f"first request, 10 files       {in_small[1]:7.1f} ms")
    print(f"first request, 50,000 files   {in_large[1]:7.1f} ms")
    print(f"with an empty store: the turn {cold[0]:7.1f} ms, its first request {cold[1]:.1f} ms")


if __name__ == "__main__":
    main()
