"""What a current terminal answers when a program asks about it."""

import re

from .palette import PALETTES, Rgb
from .screen import CELL_HEIGHT, CELL_WIDTH, Screen

PALETTE = PALETTES["dark"]
KNOWN_MODES = {7, 25, 1000, 1002, 1003, 1004, 1006, 1049, 2004, 2026}
FIXED = {
    "[c": "[?62;22c",  # device attributes
    "[0c": "[?62;22c",
    "[>c": "[>41;390;0c",
    "[>0c": "[>41;390;0c",
    "[>q": "P>|XTerm(390)\x1b\\",  # name and version
    "[>0q": "P>|XTerm(390)\x1b\\",
    "[5n": "[0n",  # status
    "[?996n": "[?997;1n",  # dark or light
    "[?u": "[?0u",  # keyboard protocol
    "[16t": f"[6;{CELL_HEIGHT};{CELL_WIDTH}t",
}
# A cheap test for output that may hold a query, and so must be read at once.
MAY_ASK = re.compile(rb"\x1b(?:\[[0-?]*(?:[cnqtu]|\$p)|\][\d;]+\?|P[+$]q)")


def answer(sequence: str, screen: Screen) -> str | None:
    """The reply to an escape sequence, if it is a query."""
    reply = _reply(sequence[1:], screen)
    return reply and f"\x1b{reply}"


def _reply(query: str, screen: Screen) -> str | None:
    if query in ("[6n", "[?6n"):
        return f"{query[:-2]}{screen.y + 1};{min(screen.x + 1, screen.columns)}R"
    if query == "[14t":
        return f"[4;{screen.rows * CELL_HEIGHT};{screen.columns * CELL_WIDTH}t"
    if query == "[18t":
        return f"[8;{screen.rows};{screen.columns}t"
    if asked := re.fullmatch(r"\[(\??(\d+))\$p", query):
        mode = int(asked[2])
        return f"[{asked[1]};{1 if mode in screen.modes else 2 if mode in KNOWN_MODES else 0}$y"
    if asked := re.fullmatch(r"\](1\d|4;(\d+));\?(.+)", query):
        default = PALETTE.background if asked[1] in ("11", "14", "16") else PALETTE.foreground
        colour = PALETTE.indexed(int(asked[2])) if asked[2] else default
        return f"]{asked[1]};{_spelled(colour)}{asked[3]}"
    if query.startswith(("P+q", "P$q")):
        return f"P0{query[1]}r\x1b\\"  # no such capability or setting
    return FIXED.get(query)


def _spelled(colour: Rgb) -> str:
    return "rgb:" + "/".join(f"{level:02x}" * 2 for level in colour)
