"""Runs one contestant through one scenario."""

import json
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from . import isolation, transcript, workload
from .contestant import Contestant, fill
from .model import ScriptedModel
from .server import serve

SAMPLE_SECONDS = 0.005


@dataclass(frozen=True)
class Scenario:
    name: str
    steps: int
    empty_home: bool = False
    watch_memory: bool = False  # sampling slows a contestant, so these runs are never timed


SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        Scenario("cold", 3, empty_home=True),
        Scenario("task", 3),
        Scenario("memory", 3, watch_memory=True),
        Scenario("session", 50),
        Scenario("long", 500),
    )
}


@dataclass
class Result:
    contestant: str
    scenario: str
    failure: str | None = None
    start_ms: float = 0
    wall_ms: float = 0
    cpu_ms: float = 0
    step_ms: list[float] = field(default_factory=list)
    rss_mib: float = 0
    pss_mib: float = 0
    first_request_bytes: int = 0
    last_request_bytes: int = 0
    tool_schema_bytes: int = 0
    prefix_breaks: list[str] = field(default_factory=list)
    side_requests: list[str] = field(default_factory=list)
    wrote_outside: bool = False


@dataclass(frozen=True)
class Lane:
    """One contestant with its private folders: home, repository, temporary files and logs."""

    contestant: Contestant
    binary: Path
    root: Path
    timeout: float

    def version(self) -> str:
        env = self.settle(self.values(0, "home"))
        command = [str(self.binary), "--version"]
        done = subprocess.run(
            command,
            cwd=self.root,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=self.timeout,
            check=False,
        )
        words = (done.stdout + done.stderr).split()
        return next((word for word in words if word[0].isdigit()), "unknown")

    def run(self, scenario: Scenario) -> Result:
        steps = workload.generate(self.root / "repo", scenario.steps)
        for name in ("empty-home", "outside"):
            shutil.rmtree(self.root / name, ignore_errors=True)
            (self.root / name).mkdir()
        memory = [(0.0, 0.0)]

        def sample() -> None:
            memory.append(isolation.tree_memory())

        def on_request(index: int) -> None:
            if scenario.watch_memory or (scenario.name == "long" and index == len(steps)):
                sample()

        result = Result(self.contestant.name, scenario.name)
        model = ScriptedModel(steps, self.contestant.tools, on_request)
        with serve(model) as port:
            values = self.values(port, "empty-home" if scenario.empty_home else "home")
            started = self._execute(values, result, sample if scenario.watch_memory else None)
        problems = [problem for problem in (result.failure, model.audit()) if problem]
        result.failure = "; ".join(problems) or None
        result.rss_mib, result.pss_mib = map(max, zip(*memory))
        result.wrote_outside = (self.root / "outside/probe").exists()
        if not result.failure:
            _read_traffic(model, started, result)
        with open(self.root / f"{scenario.name}.requests.jsonl", "wb") as log:
            log.writelines(exchange.body + b"\n" for exchange in model.loop[:60])
        return result

    def values(self, port: int, home: str) -> dict[str, str]:
        return {
            "url": f"http://127.0.0.1:{port}",
            "home": str(self.root / home),
            "repo": str(self.root / "repo"),
            "prompt": workload.PROMPT,
        }

    def settle(self, values: dict[str, str]) -> dict[str, str]:
        """Writes the contestant's configuration, and returns its whole environment."""
        home, temporary = Path(values["home"]), self.root / "tmp"
        for folder in (home, temporary):
            folder.mkdir(parents=True, exist_ok=True)
        for name, text in fill(self.contestant.files, values).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        folders = [os.path.dirname(path) for path in map(shutil.which, ("node", "git")) if path]
        base = {
            "HOME": str(home),
            "TMPDIR": str(temporary),
            "PATH": os.pathsep.join(dict.fromkeys([*folders, "/usr/bin", "/bin"])),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
        }
        return base | dict(fill(self.contestant.env, values))

    def _execute(
        self, values: dict[str, str], result: Result, sample: Callable[[], None] | None
    ) -> float:
        """Runs the contestant to its end, and returns the moment that it started."""
        env = self.settle(values)
        mark = Path(values["home"], ".set-up")
        if self.contestant.setup and not mark.exists():
            script = ["sh", "-ec", self.contestant.setup, str(self.binary)]
            subprocess.run(script, cwd=self.root, env=env, stdout=subprocess.DEVNULL, check=True)
            mark.touch()
        command = [str(self.binary), *fill(self.contestant.args, values)]
        with open(self.root / f"{result.scenario}.log", "wb") as log:
            cpu_before = isolation.reaped_cpu_seconds()
            started = time.perf_counter()
            process = subprocess.Popen(
                command,
                cwd=self.root / "repo",
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            # A timer, because wait(timeout) polls and would blur the wall time.
            watchdog = threading.Timer(self.timeout, process.kill)
            watchdog.daemon = True
            watchdog.start()
            while sample and process.poll() is None:
                sample()
                time.sleep(SAMPLE_SECONDS)
            code = process.wait()
            result.wall_ms = (time.perf_counter() - started) * 1000
            watchdog.cancel()
        isolation.end_descendants()
        result.cpu_ms = (isolation.reaped_cpu_seconds() - cpu_before) * 1000
        if code not in self.contestant.exits:
            timed_out = result.wall_ms >= self.timeout * 1000
            result.failure = f"timed out after {self.timeout:g} s" if timed_out else f"exit {code}"
        return started


def _read_traffic(model: ScriptedModel, started: float, result: Result) -> None:
    first = model.loop[0]
    schemas = transcript.tool_schemas(json.loads(first.body))
    result.start_ms = (first.arrived - started) * 1000
    result.step_ms = [round((b.arrived - a.answered) * 1000, 3) for a, b in pairwise(model.loop)]
    result.first_request_bytes = len(first.body)
    result.last_request_bytes = len(model.loop[-1].body)
    result.tool_schema_bytes = len(json.dumps(schemas, separators=(",", ":")))
    result.prefix_breaks = transcript.prefix_breaks(exchange.body for exchange in model.loop)
    result.side_requests = [exchange.path for exchange in model.side]
