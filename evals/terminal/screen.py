"""A terminal's grid of cells: as much of xterm as the contestants use."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

from .style import Style, restyle

Cell = tuple[str, Style]  # the text is empty in the second half of a wide character
BLANK: Cell = (" ", Style())

TOKEN = re.compile(
    r"(?P<text>[^\x00-\x1f\x7f]+)"
    r"|\x1b\[(?P<parameters>[0-?]*)(?P<final>[ -/]*[@-~])"
    r"|\x1b[\]P_^X][^\x07\x1b]*(?:\x07|\x1b\\)"
    r"|(?P<unfinished>\x1b(?:\[[0-?]*[ -/]*|[\]P_^X][^\x07\x1b]*\x1b?|[ -/]*)\Z)"
    r"|\x1b[ -/]*[0-~]|[\x00-\x1f\x7f]"
)
CURSOR_SHOWN, ALTERNATE_SCREEN, SYNCHRONIZED, WRAP = 25, 1049, 2026, 7
CELL_WIDTH, CELL_HEIGHT = 10, 20  # pixels


@cache
def width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


class Screen:
    """`on_sequence` sees each escape sequence at its place in the output, to answer queries."""

    def __init__(
        self, columns: int, rows: int, on_sequence: Callable[[str], None] = lambda _: None
    ) -> None:
        self.columns, self.rows = columns, rows
        self.grid = self._blank_rows(rows)
        self.x = self.y = 0  # x equals `columns` while a wrap is pending
        self.modes = {CURSOR_SHOWN, WRAP}
        self._on_sequence = on_sequence
        self._style = Style()
        self._top, self._bottom = 0, rows
        self._saved = (0, 0)
        self._other_grid = self._blank_rows(rows)
        self._unfinished = ""

    def text(self) -> str:
        return "\n".join("".join([text for text, _ in row]).rstrip() for row in self.grid)

    def feed(self, output: str) -> None:
        output, self._unfinished = self._unfinished + output, ""
        for token in TOKEN.finditer(output):
            if token["text"]:
                self._print(token["text"])
            elif token["unfinished"]:
                self._unfinished = token[0]
            elif token["final"] == "m" and token["parameters"][:1] not in ("<", "=", ">", "?"):
                self._style = restyle(self._style, token["parameters"])
            else:
                self._on_sequence(token[0])
                if token["final"]:
                    self._command(token["parameters"], token["final"])
                else:
                    self._control(token[0])

    def _print(self, text: str) -> None:
        for character in text:
            cells = width(character)
            if cells == 0:
                self._combine(character)
                continue
            if self.x + cells > self.columns:
                if WRAP in self.modes:
                    self.x = 0
                    self._control("\n")
                else:
                    self.x = self.columns - cells
            self.grid[self.y][self.x] = (character, self._style)
            if cells == 2:
                self.grid[self.y][self.x + 1] = ("", self._style)
            self.x += cells

    def _combine(self, mark: str) -> None:
        row = self.grid[self.y]
        x = next((x for x in reversed(range(self.x)) if row[x][0]), 0)
        row[x] = (row[x][0] + mark, row[x][1])

    def _control(self, code: str) -> None:
        match code:
            case "\r":
                self.x = 0
            case "\b":
                self._move(min(self.x, self.columns - 1) - 1, self.y)
            case "\t":
                self._move(self.x // 8 * 8 + 8, self.y)
            case "\n" | "\x1bD" if self.y == self._bottom - 1:
                self._scroll(self._top, 1)
            case "\n" | "\x1bD":
                self._move(self.x, self.y + 1)
            case "\x1bM" if self.y == self._top:
                self._scroll(self._top, -1)
            case "\x1bM":
                self._move(self.x, self.y - 1)
            case "\x1b7":
                self._saved = (self.x, self.y)
            case "\x1b8":
                self._move(*self._saved)

    def _command(self, parameters: str, final: str) -> None:
        numbers = [int(n) if n.isdigit() else 0 for n in parameters.lstrip("?").split(";")]
        if parameters[:1] == "?" and final in ("h", "l"):
            for mode in numbers:
                self._set_mode(mode, final == "h")
        if parameters[:1] in ("<", "=", ">", "?"):
            return
        first, second, *_ = *numbers, 0
        count, x, y, row = first or 1, self.x, self.y, self.grid[self.y]
        moves = {
            "A": (x, y - count),
            "B": (x, y + count),
            "C": (x + count, y),
            "D": (min(x, self.columns - 1) - count, y),
            "E": (0, y + count),
            "F": (0, y - count),
            "G": (count - 1, y),
            "H": (second - 1, count - 1),
            "f": (second - 1, count - 1),
            "d": (x, count - 1),
        }
        match final:
            case _ if final in moves:
                self._move(*moves[final])
            case "J" if first < 3:
                self._command(parameters, "K")
                for other in (range(y + 1, self.rows), range(y), range(self.rows))[first]:
                    self._erase(other, 0, self.columns)
            case "K":
                self._erase(y, 0 if first else x, x + 1 if first == 1 else self.columns)
            case "X":
                self._erase(y, x, x + count)
            case "P":
                row[x:] = (row[x + count :] + [BLANK] * count)[: self.columns - x]
            case "@":
                row[x:] = ([BLANK] * count + row[x:])[: self.columns - x]
            case "S" | "T":
                self._scroll(self._top, count if final == "S" else -count)
            case "M" | "L" if self._top <= y < self._bottom:
                self._scroll(y, count if final == "M" else -count)
            case "r":
                self._top, self._bottom = count - 1, min(second or self.rows, self.rows)
                self._move(0, 0)
            case "s" | "u":
                self._control("\x1b7" if final == "s" else "\x1b8")

    def _set_mode(self, mode: int, on: bool) -> None:
        if mode == ALTERNATE_SCREEN and on != (mode in self.modes):
            self._control("\x1b7" if on else "\x1b8")
            shown = self._blank_rows(self.rows) if on else self._other_grid
            self.grid, self._other_grid = shown, self.grid
        (self.modes.add if on else self.modes.discard)(mode)

    def _move(self, x: int, y: int) -> None:
        self.x, self.y = max(0, min(x, self.columns - 1)), max(0, min(y, self.rows - 1))

    def _erase(self, y: int, start: int, end: int) -> None:
        end = min(end, self.columns)
        self.grid[y][start:end] = [(" ", Style(background=self._style.background))] * (end - start)

    def _scroll(self, top: int, count: int) -> None:
        """Moves the rows from `top` to the bottom margin up, or down if `count` is negative."""
        rows, blank = self.grid[top : self._bottom], self._blank_rows(abs(count))
        moved = (rows + blank)[count:] if count > 0 else (blank + rows)[: len(rows)]
        self.grid[top : self._bottom] = moved

    def _blank_rows(self, count: int) -> list[list[Cell]]:
        return [[BLANK] * self.columns for _ in range(count)]
