"""Draws what `jobtop JOBID` shows of a lab job, as SVG."""

import html
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lab.cluster import running_lab
from lab.terminal import open_terminal
from support.programs import built_programs

COLUMNS, LINES = 112, 20
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 18, 12
INK, PAPER = "#d8d8d8", "#16181d"
LEVELS = "▁▂▃▄▅▆▇"


@dataclass(frozen=True)
class Pen:
    ink: str = INK
    paper: str = PAPER
    bold: bool = False


def colour_of(index: int) -> str:
    """One of xterm's colours from 16 to 255."""
    if index >= 232:
        return "#" + f"{8 + 10 * (index - 232):02x}" * 3
    steps = ((index - 16) // 36, (index - 16) // 6 % 6, (index - 16) % 6)
    return "#" + "".join(f"{55 + 40 * step if step else 0:02x}" for step in steps)


def restyled(pen: Pen, sequence: str) -> Pen:
    codes = iter(int(code or 0) for code in sequence.split(";"))
    for code in codes:
        if code in (38, 48):
            _, colour = next(codes), colour_of(next(codes))
            pen = replace(pen, ink=colour) if code == 38 else replace(pen, paper=colour)
        else:
            changes = {0: Pen(), 1: replace(pen, bold=True), 39: replace(pen, ink=INK)}
            pen = replace(pen, paper=PAPER) if code == 49 else changes.get(code, pen)
    return pen


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return (
        f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'
    )


def shapes(text: str, column: int, line: int, pen: Pen) -> Iterator[str]:
    """Every character has its own position, so that any font lines up."""
    left, top = MARGIN + column * CELL_WIDTH, MARGIN + line * CELL_HEIGHT
    if pen.paper != PAPER:
        yield box(left, top, len(text) * CELL_WIDTH + 0.5, CELL_HEIGHT, pen.paper)
    for index, character in enumerate(text):
        x = left + index * CELL_WIDTH
        if character in LEVELS:
            height = (LEVELS.index(character) + 1) * CELL_HEIGHT / 8
            yield box(x, top + CELL_HEIGHT - height, CELL_WIDTH + 0.5, height, pen.ink)
        elif character != " ":
            weight = ' font-weight="bold"' if pen.bold else ""
            yield (
                f'<text x="{x:.1f}" y="{top + 14}" fill="{pen.ink}"{weight}>'
                f"{html.escape(character)}</text>"
            )


def as_svg(capture: str) -> str:
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, LINES * CELL_HEIGHT + 2 * MARGIN
    rows = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14">',
        box(0, 0, width, height, PAPER),
    ]
    pen = Pen()
    for line, styled in enumerate(capture.splitlines()):
        column, row = 0, ""
        for sequence, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", styled):
            pen = pen if text else restyled(pen, sequence)
            row += "".join(shapes(text, column, line, pen))
            column += len(text)
        rows.append(row)
    return "\n".join([*rows, "</svg>\n"])


def main(path: Path) -> None:
    with built_programs() as programs, running_lab(programs, "PrologFlags=Contain") as lab:
        options = ("--nodes=2", "--ntasks=4", "--mem=1G", "--time=10", "--job-name=relax")
        job = lab.submit("srun solver --steps 5000", *options)
        with open_terminal(lab, COLUMNS, LINES) as terminal:
            terminal.enter(f"jobtop {job} -d 2")
            terminal.await_text(r"00:00:5\d of")
            path.write_text(as_svg(terminal.text(styled=True)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
