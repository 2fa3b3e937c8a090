#!/usr/bin/python3
"""pest MODE ADDRESS NODE JOB: wears a daemon down until its input ends. Each line is news.

idle: 1,000 connections that say nothing. deaf: streams that are never read. flood: endless calls.
"""

import hashlib
import resource
import secrets
import socket
import subprocess
import sys
import threading

import grpc  # type: ignore[import]

mode, address, node, job = sys.argv[1:]
selector = bytes([0x0A, len(job)]) + job.encode()
# Only the Unix socket gives processes without TLS.
request = (
    bytes([0x0A, len(selector)]) + selector + (b"\x12\x00" if address.startswith("unix:") else b"")
)


def credential(method: str) -> list[tuple[str, str]]:
    if address.startswith("unix:"):
        return []
    digest = hashlib.sha256(f"{method}\n".encode() + request).hexdigest()
    statement = "\n".join(["jobtop-call-1", node, address, digest, secrets.token_hex(16)])
    return [
        (
            "jobtop-credential",
            subprocess.check_output(["munge"], input=statement, text=True).strip(),
        )
    ]


def connect() -> socket.socket:
    if not address.startswith("unix:"):
        return socket.create_connection((address.split(":")[0], 9310))
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address.removeprefix("unix:"))
    return connection


def channel() -> grpc.Channel:
    options = {"use_local_subchannel_pool": 1, "http2.bdp_probe": 0, "http2.lookahead_bytes": 100}
    return grpc.insecure_channel(
        address, [(f"grpc.{key}", value) for key, value in options.items()]
    )


def flood() -> None:
    method = "/jobtop.v1.NodeService/GetParts"
    call = channel().unary_unary(method)
    while True:
        try:
            call(request, metadata=credential(method))
        except grpc.RpcError as error:
            if not refused.is_set():
                refused.set()
                print(error.details(), flush=True)


resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
refused = threading.Event()
if mode == "idle":
    held = [connect() for _ in range(1000)]
    print("connected", flush=True)
elif mode == "deaf":
    WATCH = "/jobtop.v1.NodeService/WatchParts"
    watch = channel().unary_stream(WATCH)
    held = []
    while not refused.is_set():
        held.append(stream := watch(request, metadata=credential(WATCH)))
        try:
            next(stream)
        except grpc.RpcError as error:
            refused.set()
            print(error.details(), flush=True)
else:
    for _ in range(8):
        threading.Thread(target=flood, daemon=True).start()
sys.stdin.read()
