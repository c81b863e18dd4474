"""Makes a long stored conversation with `savant run`."""

import json
import subprocess
import sys
from dataclasses import dataclass

from racelib import workload
from racelib.contestant import fill
from racelib.model import ScriptedModel
from racelib.server import serve
from racelib.trial import Lane
from racelib.wire import Turn

from . import reply
from .console import Failure

STEPS_PER_TURN = 30
LAST_WORDS = "That was the last of the stamps."


@dataclass(frozen=True)
class History:
    id: str
    events: int


def make(lane: Lane, events: int) -> History:
    # A step stores at least a call and its result.
    steps = workload.generate(lane.root / "repo", events // 2 + STEPS_PER_TURN)
    history = None
    for number, first in enumerate(range(0, len(steps), STEPS_PER_TURN)):
        # The last turn changes nothing, so that no check or review follows its reply.
        last = history is not None and history.events >= events
        text = reply.markdown(range(number, number + 1), LAST_WORDS if last else "Done.")
        work = [] if last else steps[first : first + STEPS_PER_TURN]
        answer = Turn(f"reply_{number}", text)
        model = ScriptedModel(work, lane.contestant.tools, reply=answer, first_call=first)
        history = _turn(lane, model, history)
        # Edits that nobody has verified would be reviewed again after every later turn.
        workload.git(lane.root / "repo", "restore", ".")
        if last and model.side:
            raise Failure("making the conversation: a review followed the last reply")
        if last or number % 10 == 0:
            print(f"conversation: {history.events} of {events} events", file=sys.stderr)
        if last:
            return history
    raise Failure(f"{len(steps)} steps did not store {events} events")


def _turn(lane: Lane, model: ScriptedModel, history: History | None) -> History:
    with serve(model) as port:
        values = lane.values(port, "home")
        resume = ["--resume", history.id] if history else []
        output = _savant(lane, values, *fill(lane.contestant.args, values), "--json", *resume)
    if problem := model.audit():
        raise Failure(f"making the conversation: {problem}")
    session = json.loads(output[-1])["session"]
    return History(session, len(_savant(lane, values, "export", "--format", "jsonl", session)))


def _savant(lane: Lane, values: dict[str, str], *args: str) -> list[bytes]:
    try:
        done = subprocess.run(
            [lane.binary, *args],
            cwd=values["repo"],
            env=lane.settle(values),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=lane.timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"savant {args[0]} took more than {lane.timeout:g} s") from None
    if done.returncode not in lane.contestant.exits:
        output = (done.stdout + done.stderr)[-500:].decode(errors="replace")
        raise Failure(f"savant {args[0]} exited with status {done.returncode}: {output}")
    return done.stdout.splitlines()
