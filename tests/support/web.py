"""Asking `jobtop web` without a browser."""

import contextlib
import json
import subprocess
from collections.abc import Iterator
from typing import Any, NamedTuple

from support.programs import Words, run, start
from support.real_node import next_line

AS_PAGE = ("-H", "Jobtop-Page: 1")


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: str

    def json(self) -> Any:
        assert self.status == 200, self
        return json.loads(self.body)


def fetch(url: str, *options: object, prefix: Words = ()) -> Reply:
    result = run([*prefix, "curl", "-sSig", "--compressed", "--noproxy", "*", *options, url])
    assert result.status == 0, result
    head, _, body = result.out.replace("\r\n", "\n").partition("\n\n")
    status, *lines = head.splitlines()
    pairs = (line.partition(": ") for line in lines)
    return Reply(int(status.split()[1]), {name.lower(): value for name, _, value in pairs}, body)


@contextlib.contextmanager
def serving(command: Words, **options: Any) -> Iterator[str]:
    """Runs `jobtop web`, and gives the address that it prints. It must end well."""
    with start(command, stdout=subprocess.PIPE, **options) as server:
        try:
            yield next_line(server)
        finally:
            server.terminate()
        assert server.wait() == 0
