#!/usr/bin/python3
"""stranger MODE HOST PORT: loads a daemon of the tests without a credential, until input ends.

It prints a line after each round. It writes HTTP/2 by hand, since gRPC would keep to the limits
that the daemon announces.
"""

import contextlib
import gzip
import resource
import select
import socket
import sys
from collections.abc import Iterator

DATA, HEADERS, SETTINGS = 0, 1, 4
ACK, END_STREAM, END_HEADERS = 1, 1, 4
MIB = 1 << 20
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
FORWARD = "/jobtop.v1.RelayService/Forward"


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def headers(stream: int, method: str = FORWARD, **more: str) -> bytes:
    """The first stream's fields go into HPACK's table, and later streams only point there."""
    fields = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "n1"}
    fields |= {"content-type": "application/grpc", "te": "trailers", "jobtop-credential": "forged"}
    fields |= {key.replace("_", "-"): value for key, value in more.items()}
    block = "".join(f"\x40{chr(len(k))}{k}{chr(len(v))}{v}" for k, v in fields.items()).encode()
    if stream > 1:
        block = bytes(range(0x80 + 61 + len(fields), 0x80 + 61, -1))
    return frame(HEADERS, END_HEADERS, stream, block)


def message(stream: int, body: bytes, size: int | None = None, compressed: bool = False) -> bytes:
    """With a `size` above the body's, the message never ends."""
    data = bytes([compressed]) + (size or len(body)).to_bytes(4) + body
    frames = (frame(DATA, 0, stream, data[at : at + 16384]) for at in range(0, len(data), 16384))
    return b"".join(frames) + (b"" if size else frame(DATA, END_STREAM, stream))


def streams(count: int) -> range:
    return range(1, 2 * count, 2)


def load_of(mode: str) -> tuple[int, bytes]:
    """How many connections a round has, and what each of them sends."""
    if mode == "silent":
        return 3000, b""
    if mode == "unfinished":
        return 400, headers(1) + message(1, bytes(MIB - 9), MIB)
    if mode == "greedy":
        return 10, b"".join(headers(s) + message(s, bytes(MIB - 9), MIB) for s in streams(64))
    if mode == "endless":
        return 10, headers(1) + message(1, bytes(64 * MIB), size=2**31 - 1)
    if mode == "swollen":  # Half a million empty calls.
        return 40, headers(1) + message(1, b"\x0a\x00" * (MIB // 2 - 9))
    if mode == "compressed":
        packed = gzip.compress(bytes(400 * MIB), 6)
        return 4, headers(1, grpc_encoding="gzip") + message(1, packed, compressed=True)
    if mode == "streams":
        return 50, b"".join(map(headers, streams(50_000)))
    assert mode == "forged"
    return 60, b"".join(headers(s) + message(s, b"") for s in streams(64))


def connect(count: int, data: bytes) -> Iterator[socket.socket]:
    for _ in range(count):
        connection = socket.socket()
        connection.settimeout(15)
        with contextlib.suppress(ConnectionError, TimeoutError):
            connection.connect((sys.argv[2], int(sys.argv[3])))
            if data:
                connection.sendall(PREFACE + frame(SETTINGS, 0, 0))
            # Agreeing to the daemon's settings gives a large window, and a limit on streams.
            if data and sys.argv[1] != "streams":
                connection.recv(4096)
                connection.sendall(frame(SETTINGS, ACK, 0))
            connection.sendall(data)
        yield connection


resource.setrlimit(resource.RLIMIT_NOFILE, (8192, 8192))
load = load_of(sys.argv[1])
held: list[socket.socket] = []
while True:
    held = list(connect(*load))
    print("sent", flush=True)
    if select.select([sys.stdin], [], [], 0.5)[0]:
        break
