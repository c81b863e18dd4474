"""Lays a screen out as an HTML page, one box for each cell."""

from html import escape

from .palette import Palette, Rgb
from .screen import CELL_HEIGHT, CELL_WIDTH, CURSOR_SHOWN, Screen, width
from .style import Colour, Style

PADDING = 12
FONT_SIZE = CELL_WIDTH / 0.602  # a letter of DejaVu Sans Mono is 0.602 em wide
# Box-drawing and block characters are stretched past their cell and cut off, so that they join.
CSS = f"""
body {{ margin: 0; font: {FONT_SIZE:.2f}px/{CELL_HEIGHT}px "DejaVu Sans Mono", monospace }}
div {{ position: absolute; height: {CELL_HEIGHT}px; white-space: pre; text-align: center }}
span {{ position: absolute; inset: 0; z-index: 1 }}
.joined {{ overflow: hidden }}
.joined span {{ transform: scale(1.04, 1.08); font-weight: normal; font-style: normal }}
.bold {{ font-weight: bold }}
.italic {{ font-style: italic }}
.hidden span {{ visibility: hidden }}
.underline::before, .strike::after {{
  content: ""; position: absolute; left: 0; right: 0; border-top: 1px solid
}}
.underline::before {{ top: {CELL_HEIGHT - 2}px }}
.strike::after {{ top: {CELL_HEIGHT // 2 + 1}px }}
"""


def size(screen: Screen) -> tuple[int, int]:
    return screen.columns * CELL_WIDTH + 2 * PADDING, screen.rows * CELL_HEIGHT + 2 * PADDING


def html(screen: Screen, palette: Palette) -> str:
    cursor = (min(screen.x, screen.columns - 1), screen.y) if CURSOR_SHOWN in screen.modes else None
    cells = "".join(
        _cell(x, y, text, style, palette, (x, y) == cursor)
        for y, row in enumerate(screen.grid)
        for x, (text, style) in enumerate(row)
        if text
    )
    body = f'<body style="background: rgb{palette.background}">{cells}</body>'
    return f'<!doctype html><meta charset="utf-8"><style>{CSS}</style>{body}'


def _cell(x: int, y: int, text: str, style: Style, palette: Palette, cursor: bool) -> str:
    ink = _rgb(style.foreground, palette.foreground, palette)
    paper = _rgb(style.background, palette.background, palette)
    if "dim" in style.flags:
        ink = tuple((a + b) // 2 for a, b in zip(ink, paper))
    if "reverse" in style.flags:
        ink, paper = paper, ink
    if cursor:
        ink, paper = palette.background, palette.foreground
    classes = " ".join([*style.flags, "joined" if "\u2500" <= text[0] <= "\u259f" else ""])
    place = f"left: {PADDING + x * CELL_WIDTH}px; top: {PADDING + y * CELL_HEIGHT}px"
    look = (
        f"width: {max(1, width(text[0])) * CELL_WIDTH}px; color: rgb{ink}; background: rgb{paper}"
    )
    return f'<div class="{classes}" style="{place}; {look}"><span>{escape(text)}</span></div>'


def _rgb(colour: Colour, default: Rgb, palette: Palette) -> Rgb:
    return palette.indexed(colour) if isinstance(colour, int) else colour or default
