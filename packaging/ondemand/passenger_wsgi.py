"""jobtop as an app of Open OnDemand, which runs this file as the user who has logged in.

It starts `jobtop web` on a Unix socket in a private folder, and passes each request on to it.
"""

import atexit
import ctypes
import http.client
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import urllib.parse
from collections.abc import Callable, Iterable
from typing import Any

PR_SET_PDEATHSIG = 1
PASSED_HEADERS = {"HTTP_ACCEPT_ENCODING": "Accept-Encoding", "HTTP_JOBTOP_PAGE": "Jobtop-Page"}
OWN_HEADERS = {"connection", "date", "keep-alive"}

Headers = list[tuple[str, str]]


def end_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


class Server:
    def __init__(self) -> None:
        folder = tempfile.mkdtemp(prefix="jobtop-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        self.socket_path = f"{folder}/socket"
        self.process = subprocess.Popen(
            [os.environ.get("JOBTOP", "jobtop"), "web", "--listen", self.socket_path],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=end_with_parent,
        )
        assert self.process.stdout is not None
        self.secret_path = urllib.parse.urlsplit(self.process.stdout.readline().strip()).path

    def get(self, target: str, headers: dict[str, str]) -> tuple[str, Headers, bytes]:
        connection = http.client.HTTPConnection("jobtop")
        with socket.socket(socket.AF_UNIX) as channel:
            channel.connect(self.socket_path)
            connection.sock = channel
            connection.request("GET", self.secret_path + target, headers=headers)
            reply = connection.getresponse()
            kept = [each for each in reply.getheaders() if each[0].lower() not in OWN_HEADERS]
            return f"{reply.status} {reply.reason}", kept, reply.read()


servers: list[Server] = []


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
        if not servers or servers[0].process.poll() is not None:
            servers[:] = [Server()]
        return servers[0].get(f"{urllib.parse.quote(path[1:])}?{query}", headers)
    except (OSError, http.client.HTTPException) as error:
        text = f"'jobtop web' does not run on this host ({error}). The app's log has the cause.\n"
        return "502 Bad Gateway", plain, text.encode()


def application(
    request: dict[str, Any], start_response: Callable[[str, Headers], object]
) -> Iterable[bytes]:
    status, headers, body = answer(request)
    start_response(status, headers)
    return [body]
