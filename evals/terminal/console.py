"""A program in a pseudo-terminal, and the moments at which its screen changed."""

import codecs
import os
import re
import select
import signal
import termios
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from racelib import isolation
from racelib.contestant import fill
from racelib.trial import Lane

from . import queries
from .screen import SYNCHRONIZED, Screen

COLUMNS, ROWS = 80, 24
LOCAL_FLAGS = 3  # in the list that tcgetattr returns
ENVIRONMENT = {"TERM": "xterm-256color", "COLORTERM": "truecolor"}


class Failure(Exception):
    """A contestant did not do what a measurement waits for."""


class Console:
    """Output is stamped as it arrives and drawn later, so drawing is not on the clock."""

    def __init__(self, command: list[str], folder: Path, env: dict[str, str]) -> None:
        self.screen = Screen(COLUMNS, ROWS, self._answer)
        self.output = bytearray()
        self._unread: deque[tuple[float, bytes]] = deque()
        self._frames: deque[tuple[float, str]] = deque()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (ROWS, COLUMNS))
        # With no echo from the kernel, a key on the screen was drawn by the program.
        settings = termios.tcgetattr(slave)
        settings[LOCAL_FLAGS] &= ~termios.ECHO
        termios.tcsetattr(slave, termios.TCSANOW, settings)
        # A session leader's first terminal becomes its controlling one. Spawning this way
        # avoids a fork of this process, whose cost would be on the clock.
        stdio = [
            (os.POSIX_SPAWN_OPEN, 0, os.ttyname(slave), os.O_RDWR, 0),
            (os.POSIX_SPAWN_DUP2, 0, 1),
            (os.POSIX_SPAWN_DUP2, 0, 2),
        ]
        with chdir(folder):
            self.started = time.perf_counter()
            self._pid = os.posix_spawn(
                command[0],
                command,
                env | ENVIRONMENT,
                file_actions=stdio,
                setsid=True,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these
            )
        self._slave = slave
        self._exited = os.pidfd_open(self._pid)

    def leave(self) -> None:
        """Offers a clean exit, at which a program may write its caches. Some need the key twice."""
        with suppress(Failure):
            for seconds in (0.3, 3):
                self.type("\x04")
                self.listen(seconds)

    def close(self) -> None:
        isolation.end_descendants()
        for descriptor in (self._master, self._slave, self._exited):
            os.close(descriptor)

    def is_raw(self) -> bool:
        return not termios.tcgetattr(self._slave)[LOCAL_FLAGS] & termios.ICANON

    def type(self, keys: str) -> float:
        sent = time.perf_counter()
        os.write(self._master, keys.encode())
        return sent

    def listen(self, seconds: float) -> None:
        """Takes output and answers queries for that long."""
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self.receive(left)

    def receive(self, seconds: float) -> None:
        """Waits at most that long for one piece of output."""
        ready, _, _ = select.select([self._master, self._exited], [], [], seconds)
        if self._master in ready:
            arrived = time.perf_counter()
            data = os.read(self._master, 1 << 16)
            self._unread.append((arrived, data))
            # A query may have begun in the piece before.
            found = queries.MAY_ASK.finditer(tail := self.output[-16:] + data)
            self.output += data
            if any(query.end() > len(tail) - len(data) for query in found):
                self._draw()
        elif ready:
            status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            raise Failure(f"exited with status {status}")

    def frames(self) -> Iterator[tuple[float, str]]:
        """Each state of the screen that has not been taken yet, with its time of arrival."""
        self._draw()
        while self._frames:
            yield self._frames.popleft()

    def text(self) -> str:
        """The screen as it is now. Earlier frames are dropped."""
        self._draw()
        self._frames.clear()
        return self.screen.text()

    def wait_for(self, what: str, shown: Callable[[str], bool], timeout: float) -> None:
        end = time.perf_counter() + timeout
        while not shown(self.text()):
            if (left := end - time.perf_counter()) <= 0:
                raise Failure(f"waited {timeout:g} s for {what}")
            self.receive(left)

    def _draw(self) -> None:
        while self._unread:
            arrived, data = self._unread.popleft()
            # A terminal shows a synchronized update when it ends, even if the next has begun.
            for part in re.split(rb"(?<=\x1b\[\?2026l)", data):
                self.screen.feed(self._decoder.decode(part))
                if part and SYNCHRONIZED not in self.screen.modes:
                    self._frames.append((arrived, self.screen.text()))

    def _answer(self, sequence: str) -> None:
        if reply := queries.answer(sequence, self.screen):
            self.type(reply)


@contextmanager
def launch(lane: Lane, port: int, scenario: str, *args: str) -> Iterator[Console]:
    """Opens a contestant's interface. A failure inside gains the last screen."""
    values = lane.values(port, "home")
    lane = replace(lane, contestant=lane.contestant.interactive(Path(values["home"])))
    command = [str(lane.binary), *fill(lane.contestant.args, values), *args]
    console = Console(command, Path(values["repo"]), lane.settle(values))
    try:
        yield console
        console.leave()
    except Failure as failure:
        screen = "\n".join(f"  | {line}" for line in console.text().rstrip().split("\n"))
        last = bytes(console.output[-300:])
        raise Failure(f"{failure}; its screen:\n{screen}\n  last output: {last!r}") from None
    finally:
        console.close()
        (lane.root / f"{scenario}.ansi").write_bytes(console.output)
