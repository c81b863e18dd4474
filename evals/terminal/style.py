"""The attributes of a cell, and the SGR sequences that set them."""

from dataclasses import dataclass, replace
from functools import cache

Colour = int | tuple[int, ...] | None  # an index of the 256, red-green-blue, or the default

ON = {1: "bold", 2: "dim", 3: "italic", 4: "underline", 7: "reverse", 8: "hidden", 9: "strike"}
OFF = {code + 20: {name} for code, name in ON.items() if code > 2} | {22: {"bold", "dim"}}


@dataclass(frozen=True)
class Style:
    foreground: Colour = None
    background: Colour = None
    flags: frozenset[str] = frozenset()


@cache
def restyle(style: Style, parameters: str) -> Style:
    groups = ([int(n or 0) for n in group.split(":")] for group in parameters.split(";"))
    for code, *details in groups:
        if code == 0:
            style = Style()
        elif code in OFF or (code, details) == (4, [0]):
            style = replace(style, flags=style.flags - OFF.get(code, {"underline"}))
        elif code in ON:
            style = replace(style, flags=style.flags | {ON[code]})
        else:
            if code in (38, 48, 58) and not details:
                details = next(groups, [5])
                details += [next(groups, [0])[0] for _ in range(3 if details == [2] else 1)]
            if code // 10 in (3, 9):
                style = replace(style, foreground=_colour(code, details))
            elif code // 10 in (4, 10):
                style = replace(style, background=_colour(code, details))
    return style


def _colour(code: int, details: list[int]) -> Colour:
    if details:
        return tuple(details[-3:]) if details[0] == 2 else details[-1]
    return None if code % 10 > 7 else code % 10 + (8 if code >= 90 else 0)
