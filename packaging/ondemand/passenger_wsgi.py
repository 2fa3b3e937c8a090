"""jobtop as an app of Open OnDemand, which runs this file as the user who has logged in.

It starts `jobtop web` on a Unix socket in a private folder, and passes each request on to it.
"""

import ctypes
import fcntl
import http.client
import os
import signal
import socket
import stat
import subprocess
import tempfile
import urllib.parse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

PR_SET_PDEATHSIG = 1
PASSED_HEADERS = {"HTTP_ACCEPT_ENCODING": "Accept-Encoding", "HTTP_JOBTOP_PAGE": "Jobtop-Page"}
OWN_HEADERS = {"connection", "date", "keep-alive"}

Headers = list[tuple[str, str]]
children: "list[subprocess.Popen[str]]" = []


def end_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def private_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"jobtop-ondemand-{os.geteuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.geteuid() or found.st_mode != stat.S_IFDIR | 0o700:
        raise PermissionError(f"{folder} is not a private folder of yours")
    return folder


def start_server(folder: Path) -> None:
    server = subprocess.Popen(
        [os.environ.get("JOBTOP", "jobtop"), "web", "--listen", folder / "socket"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=end_with_parent,
    )
    children[:] = [server]
    assert server.stdout is not None
    with server.stdout:
        (folder / "secret").write_text(urllib.parse.urlsplit(server.stdout.readline().strip()).path)


def connect(channel: socket.socket) -> str:
    """Returns the server's secret path. Passenger's workers share the server."""
    folder = private_folder()
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if channel.connect_ex(str(folder / "socket")) != 0:
            start_server(folder)
            channel.connect(str(folder / "socket"))
        return (folder / "secret").read_text()


def pass_on(target: str, headers: dict[str, str]) -> tuple[str, Headers, bytes]:
    connection = http.client.HTTPConnection("jobtop")
    with socket.socket(socket.AF_UNIX) as channel:
        connection.sock = channel
        connection.request("GET", connect(channel) + target, headers=headers)
        reply = connection.getresponse()
        kept = [each for each in reply.getheaders() if each[0].lower() not in OWN_HEADERS]
        return f"{reply.status} {reply.reason}", kept, reply.read()


def answer(request: dict[str, Any]) -> tuple[str, Headers, bytes]:
    path, query = request.get("PATH_INFO", ""), request.get("QUERY_STRING", "")
    plain = [("Content-Type", "text/plain")]
    if request["REQUEST_METHOD"] != "GET":
        return "405 Method Not Allowed", plain, b"There is only GET.\n"
    if not path:
        # The pages' addresses are relative, and so need the last slash.
        place = urllib.parse.quote(request["SCRIPT_NAME"]) + "/" + (f"?{query}" if query else "")
        return "302 Found", [*plain, ("Location", place)], b""
    headers = {name: request[key] for key, name in PASSED_HEADERS.items() if key in request}
    try:
        return pass_on(f"{urllib.parse.quote(path[1:])}?{query}", headers)
    except (OSError, http.client.HTTPException) as error:
        text = f"'jobtop web' does not run on this host ({error}). The app's log has the cause.\n"
        return "502 Bad Gateway", plain, text.encode()


def application(
    request: dict[str, Any], start_response: Callable[[str, Headers], object]
) -> Iterable[bytes]:
    status, headers, body = answer(request)
    start_response(status, headers)
    return [body]
