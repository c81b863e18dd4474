"""What is typed at a contestant, and what is timed."""

import random
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from racelib.model import ScriptedModel
from racelib.server import Exchange, Stream, serve
from racelib.trial import Lane
from racelib.wire import Turn

from . import history, idle, reply
from .console import Console, Failure, launch

PROBE = "Z"
PROBE_SECONDS, RAW_POLL_SECONDS = 0.02, 0.0002
QUESTION = "Explain how the values are scaled"
KEYS = ("ZQXJKVWY" * 8)[:60]  # they fit one row of every prompt
CHUNK_SECONDS, CHUNK_CHARACTERS = 0.005, 5
LAST_WORDS = "That is all there is to scaling."
STREAMED = Turn("streamed", reply.markdown(range(5), LAST_WORDS), piece=CHUNK_CHARACTERS)


@dataclass
class Result:
    contestant: str
    scenario: str
    failure: str | None = None
    figures: dict[str, float] = field(default_factory=dict)
    echo_ms: list[float] = field(default_factory=list)


def session(lane: Lane, result: Result) -> None:
    """Starts, rests, types while a reply streams, and rests again."""
    model = PacedModel(lane)
    with serve(model) as port, launch(lane, port, result.scenario) as console:
        result.figures["prompt_ms"] = _reach_prompt(console, lane.timeout)
        result.figures |= idle.measure(console, "started")
        _ask(console, model, lane.timeout)
        result.echo_ms = _type_along(console, model, lane.timeout)
        _erase(console, len(KEYS), lane.timeout)
        result.figures |= idle.measure(console, "answered")


def resume(lane: Lane, result: Result, stored: history.History) -> None:
    model = ScriptedModel([], lane.contestant.tools)
    with serve(model) as port, launch(lane, port, "resume", "--resume", stored.id) as console:
        result.figures["events"] = stored.events
        result.figures["prompt_ms"] = _reach_prompt(console, lane.timeout, history.LAST_WORDS)
        result.figures |= idle.measure(console, "resumed")


class PacedModel:
    """Streams the reply at a steady rate, and answers side requests at once."""

    def __init__(self, lane: Lane) -> None:
        self.began, self.ended = threading.Event(), threading.Event()
        self._script = ScriptedModel([], lane.contestant.tools, reply=STREAMED)

    def __call__(self, exchange: Exchange) -> Stream:
        stream = self._script(exchange)
        return self._pace(stream) if stream and exchange in self._script.loop else stream

    def _pace(self, stream: str) -> Iterator[str]:
        start = time.perf_counter()
        self.began.set()
        for number, event in enumerate(stream.split("\n\n")[:-1]):
            time.sleep(max(0, start + number * CHUNK_SECONDS - time.perf_counter()))
            yield f"{event}\n\n"
        self.ended.set()


def _reach_prompt(console: Console, timeout: float, words: str = "") -> float:
    """Milliseconds from exec until a typed key and `words` are on the screen together."""
    typed, due = 0, 0.0
    while (now := time.perf_counter()) < console.started + timeout:
        # Some programs throw away what is typed while they start, so the key is repeated.
        if now >= due and console.is_raw() and PROBE not in console.screen.text():
            typed, due = (
                typed + 1,
                console.type(PROBE) + max(PROBE_SECONDS, 0.05 * (now - console.started)),
            )
        # Polling slows down too, to leave the processor to a contestant that needs it.
        console.receive(max(due - now, RAW_POLL_SECONDS, 0.005 * (now - console.started)))
        for arrived, text in console.frames():
            if typed and PROBE in text and words in _flowed(text):
                _erase(console, typed, timeout)
                return (arrived - console.started) * 1000
    missing = "a typed key in the prompt" if typed else "the terminal to be put in raw mode"
    if PROBE in console.text() and words:
        missing = repr(words)
    raise Failure(f"waited {timeout:g} s for {missing}")


def _erase(console: Console, count: int, timeout: float) -> None:
    """Empties the prompt, which also proves that the keys were in one."""
    for _ in range(count):
        console.listen(PROBE_SECONDS)
        console.type("\x7f")
    console.wait_for("Backspace to empty the prompt", lambda text: PROBE not in text, timeout)


def _ask(console: Console, model: PacedModel, timeout: float) -> None:
    console.type(QUESTION)
    console.wait_for("the question in the prompt", lambda text: QUESTION in text, timeout)
    console.listen(0.3)  # an Enter that comes with other keys counts as part of a paste
    end = console.type("\r") + timeout
    while not model.began.is_set():
        if time.perf_counter() > end:
            raise Failure(f"waited {timeout:g} s for a model request after Enter")
        console.listen(0.01)


def _type_along(console: Console, model: PacedModel, timeout: float) -> list[float]:
    """Milliseconds from each key to the first frame that shows it."""
    console.listen(0.5)
    sent = []
    gaps = random.Random(0)  # uneven, so that the keys do not fall in step with a frame timer
    for key in KEYS:
        sent.append(console.type(key))
        console.listen(gaps.uniform(0.04, 0.06))
    if model.ended.is_set():
        raise Failure("the reply ended before the last key was typed")
    console.listen(0.5)
    echoes: list[float] = []
    end = time.perf_counter() + timeout
    while True:
        for arrived, text in console.frames():
            while len(echoes) < len(KEYS) and KEYS[: len(echoes) + 1] in text:
                echoes.append((arrived - sent[len(echoes)]) * 1000)
        if len(echoes) == len(KEYS):
            break
        if time.perf_counter() > end:
            raise Failure(f"only {len(echoes)} of the keys {KEYS} were shown in one row")
        console.receive(0.1)
    console.wait_for("the reply's last words", lambda text: LAST_WORDS in _flowed(text), timeout)
    return echoes


def _flowed(text: str) -> str:
    return " ".join(text.split())
