"""The colours of a light and a dark terminal: the defaults of VS Code's."""

from dataclasses import dataclass

Rgb = tuple[int, ...]


@dataclass(frozen=True)
class Palette:
    foreground: Rgb
    background: Rgb
    ansi: list[Rgb]

    def indexed(self, index: int) -> Rgb:
        if index < 16:
            return self.ansi[index]
        if index >= 232:
            return (8 + 10 * (index - 232),) * 3
        levels = (0, 95, 135, 175, 215, 255)
        return tuple(levels[(index - 16) // step % 6] for step in (36, 6, 1))


def _palette(*lines: str) -> Palette:
    foreground, background, *ansi = (tuple(bytes.fromhex(rgb)) for rgb in " ".join(lines).split())
    return Palette(foreground, background, ansi)


PALETTES = {
    "dark": _palette(
        "cccccc 1e1e1e",
        "000000 cd3131 0dbc79 e5e510 2472c8 bc3fbc 11a8cd e5e5e5",
        "666666 f14c4c 23d18b f5f543 3b8eea d670d6 29b8db e5e5e5",
    ),
    "light": _palette(
        "333333 ffffff",
        "000000 cd3131 107c10 949800 0451a5 bc05bc 0598bc 555555",
        "666666 cd3131 14ce14 b5ba00 0451a5 bc05bc 0598bc a5a5a5",
    ),
}
