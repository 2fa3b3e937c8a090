"""A user's shell on a lab host, in a real terminal: tmux."""

import contextlib
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from lab.cluster import Lab
from support.programs import run, wait_for

PROMPT = "lab$"


class Terminal:
    def __init__(self, socket: Path) -> None:
        self.socket = socket

    def tmux(self, *arguments: object) -> str:
        result = run(["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments])
        assert result.status == 0, result
        return result.out

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def enter(self, command: str) -> None:
        self.tmux("send-keys", "-l", command)
        self.press("Enter")

    def resize(self, columns: int, lines: int) -> None:
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def text(self, *, styled: bool = False) -> str:
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if styled else []))

    def property(self, name: str) -> str:
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def await_screen(self, holds: Callable[[str], object], what: str) -> str:
        try:
            return wait_for(lambda: text if holds(text := self.text()) else None, what)
        except AssertionError as error:
            raise AssertionError(f"{error}, on this screen:\n{self.text()}") from None

    def await_text(self, pattern: str) -> str:
        return self.await_screen(lambda text: re.search(pattern, text, re.MULTILINE), pattern)

    def await_prompt(self) -> str:
        return self.await_screen(lambda text: text.rstrip().endswith(PROMPT), "the prompt")


@contextlib.contextmanager
def open_terminal(
    lab: Lab, columns: int = 80, lines: int = 24, user: str = "user1", on: str = "login"
) -> Iterator[Terminal]:
    environment = ["TERM=screen-256color", "LANG=C.UTF-8", f"PS1={PROMPT} ", "HISTFILE="]
    shell = lab.command_line([*environment, "bash", "--norc", "--noprofile"], user, on)
    with tempfile.TemporaryDirectory(prefix="jobtop-tmux-") as directory:
        terminal = Terminal(Path(directory, "socket"))
        terminal.tmux("new-session", "-d", "-x", columns, "-y", lines, *shell)
        try:
            terminal.await_prompt()
            yield terminal
        finally:
            terminal.tmux("kill-server")
