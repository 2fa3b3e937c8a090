#!/usr/bin/python3
"""dying_mount FOLDER COMMAND...: runs a command beside a FUSE mount whose server dies.

Every name in the folder is a file of 1 GiB. The server stops answering anything at the first read
beyond 1 MiB. Run it as root, in a mount namespace of its own.
"""

import ctypes
import os
import signal
import struct
import subprocess
import sys

LOOKUP, GETATTR, OPEN, READ, INIT = 1, 3, 14, 15, 26
NEED_NO_ANSWER = (2, 36, 42)
DIRECT_IO, ENOSYS = 1, 38


def attributes(node: int) -> bytes:
    mode = 0o40755 if node == 1 else 0o100644
    return struct.pack("6Q10I", node, 1 << 30, 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(opcode: int, node: int, body: bytes) -> bytes | None:
    if opcode == INIT:
        return struct.pack("4I2HI", 7, 22, 0, 0, 1, 1, 1 << 17)
    if opcode == LOOKUP:
        return struct.pack("4Q2I", 2, 0, 0, 0, 0, 0) + attributes(2)
    if opcode == GETATTR:
        return struct.pack("Q2I", 0, 0, 0) + attributes(node)
    if opcode == OPEN:
        return struct.pack("Q2I", 0, DIRECT_IO, 0)
    if opcode == READ:
        _, offset, size = struct.unpack_from("2QI", body)
        if offset >= 1 << 20:
            print("dead", flush=True)
            signal.pause()
        return bytes(size)
    return None


device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
if ctypes.CDLL(None).mount(b"dying", sys.argv[1].encode(), b"fuse", 0, options) != 0:
    sys.exit("cannot mount")
subprocess.Popen(sys.argv[2:])
while request := os.read(device, 1 << 20):
    _, opcode, unique, node = struct.unpack_from("2I2Q", request)
    if opcode not in NEED_NO_ANSWER:
        reply = answer(opcode, node, request[40:])
        error, payload = (-ENOSYS, b"") if reply is None else (0, reply)
        os.write(device, struct.pack("IiQ", 16 + len(payload), error, unique) + payload)
