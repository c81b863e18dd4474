#!/usr/bin/env python3
"""Measures recall's hit rate and latency through the command line. See README.md for the method."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

sys.dont_write_bytecode = True
sys.path[0] = str(Path(__file__).resolve().parents[1])

from memory import filler

HERE = Path(__file__).resolve().parent
LOCAL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DIMENSIONS = 384
MODES = {"full text": ["--text-only"], "fused": []}


def table(name: str) -> list[list[str]]:
    return [line.split("\t") for line in (HERE / name).read_text().splitlines()]


class Savant:
    """A scratch home and project. All of them share one copy of the local model."""

    def __init__(self, scratch: Path, name: str) -> None:
        self.home, self.project = scratch / name / "home", scratch / name / "project"
        # With a `.git` of its own, no folder above it can be taken for the project.
        for folder in (self.home, self.project / ".git", scratch / "models"):
            folder.mkdir(parents=True, exist_ok=True)
        (self.home / "models").symlink_to(scratch / "models")
        self.binary = Path(os.environ["SAVANT_BIN"]).resolve()
        self.variables = {**os.environ, "SAVANT_HOME": str(self.home)}

    def memory(self, *arguments: str) -> str:
        command = [str(self.binary), "memory", *arguments]
        done = subprocess.run(
            command,
            check=False,
            cwd=self.project,
            env=self.variables,
            capture_output=True,
            text=True,
        )
        # A note means that the embeddings were not used, which would falsify the figures.
        if done.returncode or done.stderr:
            sys.exit(f"savant memory {arguments[0]}: {done.stderr}")
        return done.stdout

    def load(self, memories: list[dict[str, str]]) -> None:
        file = self.project / "memories.jsonl"
        file.write_text("".join(json.dumps(memory) + "\n" for memory in memories))
        self.memory("import", str(file))

    def load_facts(self) -> None:
        self.load([{"text": fact} for fact, *_ in table("facts.tsv")])

    def search(self, query: str, flags: list[str]) -> list[str]:
        lines = self.memory("search", "--json", *flags, "--", query).splitlines()
        return [json.loads(line)["text"] for line in lines]


def share(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)}/{len(outcomes)} ({sum(outcomes) / len(outcomes):.0%})"


def hit_rates(savant: Savant, half: slice, distractors: int) -> bool:
    """Says whether fusion found more than full text alone."""
    savant.load_facts()
    savant.load(filler.memories(distractors))
    savant.memory("embeddings", "local")
    hits = dict.fromkeys(MODES, 0)
    print("| Questions | Search | Recalled | First | Memories recalled |\n|---|---|--:|--:|--:|")
    for column, kind in ((1, "near paraphrases"), (2, "far paraphrases")):
        for mode, flags in MODES.items():
            rows = table("facts.tsv")[half]
            found = [(row[0], savant.search(row[column], flags)) for row in rows]
            recalled = [fact in texts for fact, texts in found]
            first = [texts[:1] == [fact] for fact, texts in found]
            size = statistics.mean(len(texts) for _, texts in found)
            print(f"| {kind} | {mode} | {share(recalled)} | {share(first)} | {size:.1f} |")
            hits[mode] += sum(recalled)
    print("\n| Unrelated prompts that recall something | Full text | Fused |\n|---|--:|--:|")
    for wanted in ("other", "coding"):
        asks = [ask for kind, ask in table("unrelated.tsv")[half] if kind == wanted]
        cells = [share([bool(savant.search(ask, f)) for ask in asks]) for f in MODES.values()]
        print(f"| {wanted} | {' | '.join(cells)} |")
    return hits["fused"] > hits["full text"]


class RandomVectors(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        signs = (f"{random.Random(text).getrandbits(DIMENSIONS):0{DIMENSIONS}b}" for text in texts)
        vectors = (",".join(bits).replace("0", "-1") for bits in signs)
        items = ",".join(f'{{"embedding":[{vector}]}}' for vector in vectors)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f'{{"data":[{items}]}}'.encode())

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def random_provider() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), RandomVectors) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def fill(savant: Savant, size: int) -> None:
    """The filler gets random vectors under the local model's name, and the facts get real ones."""
    savant.load(filler.memories(size - len(table("facts.tsv"))))
    with random_provider() as address:
        savant.variables["SAVANT_BASE_URL"] = address
        savant.memory("embeddings", "openai-compatible/random")
    with contextlib.closing(sqlite3.connect(savant.home / "memory.db")) as database, database:
        for name in ("vectors", "codes"):
            database.execute(f"UPDATE {name} SET model = ?", [LOCAL_MODEL])
    savant.memory("embeddings", "local")
    savant.load_facts()


def latencies(savant: Savant, size: int, runs: int) -> None:
    fill(savant, size)
    dice = random.Random(2)
    prose = [memory["text"] for memory in filler.memories(2_000)]
    common = filler.AREAS + filler.PARTS + filler.FIELDS
    kinds = {
        "a question": [ask for *_, ask in dice.sample(table("facts.tsv"), runs)],
        "six common words": [" ".join(dice.sample(common, 6)) for _ in range(runs)],
        "a prompt of 100 kB": [" ".join(dice.sample(prose, 1_800))[:100_000] for _ in range(runs)],
    }
    for kind, queries in kinds.items():
        cells = [f"{size:,}", kind]
        for flags in MODES.values():
            times = []
            for query in queries:
                started = time.perf_counter()
                savant.search(query, flags)
                times.append((time.perf_counter() - started) * 1e3)
            cells.append(f"{statistics.median(times):.1f} / {max(times):.1f}")
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only 100,000 memories, and few runs")
    parser.add_argument("--tuning", action="store_true", help="only hit rates, on the tuning half")
    parser.add_argument("--distractors", type=int, default=1_000, help="for the hit rates")
    options = parser.parse_args()
    if "SAVANT_BIN" not in os.environ:
        parser.error("set SAVANT_BIN to a release build")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        half = slice(0 if options.tuning else 1, None, 2)
        if not hit_rates(Savant(scratch, "hits"), half, options.distractors):
            sys.exit("fusion found no more than full text alone")
        if options.tuning:
            return
        print("\n| Memories | Query | Full text, median / worst ms | Fused |\n|--:|---|--:|--:|")
        sizes, runs = ([100_000], 11) if options.quick else ([10_000, 100_000], 51)
        for size in sizes:
            latencies(Savant(scratch, str(size)), size, runs)


if __name__ == "__main__":
    main()
