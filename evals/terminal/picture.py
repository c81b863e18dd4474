#!/usr/bin/env python3
"""Renders a tmux pane, or a file of terminal output, as a PNG. See README.md."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path[0] = str(Path(__file__).resolve().parents[1])

from terminal import page
from terminal.palette import PALETTES, Palette
from terminal.screen import CURSOR_SHOWN, Screen

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
BROWSER_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--disable-lcd-text",
    "--force-device-scale-factor=2",
]
PANE = "#{pane_width} #{pane_height} #{cursor_x} #{cursor_y} #{cursor_flag}"


def main() -> None:
    options = _parse()
    try:
        if options.ansi:
            screen = _draw(options.ansi.read_bytes().decode(errors="replace"), *options.size)
        else:
            screen = _capture(options.socket, options.target)
        _shoot(screen, PALETTES[options.theme], options.out)
    except (OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"picture: {error}")


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("-L", dest="socket", help="the name of a tmux socket")
    source.add_argument("--ansi", type=Path, metavar="FILE", help="text with escape sequences")
    add = parser.add_argument
    add("-t", dest="target", help="the tmux pane (default: the current one)")
    add("--size", type=_size, default="80x24", help="of the screen for --ansi (default: 80x24)")
    add("--theme", choices=list(PALETTES), default="dark")
    add("out", type=Path, metavar="OUT.png")
    return parser.parse_args()


def _size(text: str) -> tuple[int, int]:
    if not (size := re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError("expected columns and rows, such as 80x24")
    return int(size[1]), int(size[2])


def _draw(text: str, columns: int, rows: int) -> Screen:
    screen = Screen(columns, rows)
    # A capture does not say where the cursor is, and its last line must not scroll the first away.
    screen.modes.discard(CURSOR_SHOWN)
    screen.feed(text.removesuffix("\n").replace("\n", "\r\n"))
    return screen


def _capture(socket: str, target: str | None) -> Screen:
    pane = ["-t", target] if target else []
    # One call, so that the cursor and the text are of the same moment.
    commands = ["display-message", "-p", *pane, PANE, ";", "capture-pane", "-e", "-p", "-N", *pane]
    facts, _, text = _run(["tmux", "-u", "-L", socket, *commands]).partition("\n")
    columns, rows, x, y, cursor = map(int, facts.split())
    screen = _draw(text, columns, rows)
    screen.x, screen.y = x, y
    if cursor:
        screen.modes.add(CURSOR_SHOWN)
    return screen


def _shoot(screen: Screen, palette: Palette, out: Path) -> None:
    browser = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not browser:
        sys.exit("picture: Chromium is not on PATH")
    with tempfile.TemporaryDirectory() as scratch:
        source, shot = Path(scratch, "screen.html"), Path(scratch, "screen.png")
        source.write_text(page.html(screen, palette), encoding="utf-8")
        width, height = page.size(screen)
        flags = [f"--user-data-dir={scratch}/profile", f"--window-size={width},{height}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # Chromium will not start as root without it
        _run([browser, *BROWSER_FLAGS, *flags, f"--screenshot={shot}", source.as_uri()])
        shutil.copyfile(shot, out)


def _run(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, timeout=60, check=False)
    if done.returncode:
        sys.exit(f"picture: {command[0]}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


if __name__ == "__main__":
    main()
