#!/usr/bin/python3
"""with_exit_records NAMESPACE COMMAND...: runs COMMAND in that network, with real exit records.

The kernel sends exit records and process events only to netlink sockets of the machine's own
network, where this program must start. A seccomp filter passes the command's requests for those
two kinds of socket to a process that stays behind, which makes them. Every other socket is the
namespace's, so the command can neither listen nor call outside it. COMMAND keeps this pid.
"""

import contextlib
import ctypes
import fcntl
import os
import platform
import select
import socket
import struct
import sys

SYS_SECCOMP, SYS_SOCKET = {"x86_64": (317, 41), "aarch64": (277, 198)}[platform.machine()]
NETLINK_CONNECTOR, NETLINK_GENERIC = 11, 16
CLONE_NEWNET = 0x40000000

# These are from linux/seccomp.h and linux/filter.h.
SET_MODE_FILTER, FLAG_NEW_LISTENER = 1, 8
RET_ALLOW, RET_USER_NOTIF = 0x7FFF0000, 0x7FC00000
NOTIF_RECV, NOTIF_ADDFD, ADDFD_FLAG_SEND = 0xC0502100, 0x40182103, 2
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
CALL_NUMBER, FIRST_ARGUMENT, THIRD_ARGUMENT = 0, 16, 32
NOTIFICATION = struct.Struct("QIIiIQ6Q")

FILTER = [
    (LOAD, 0, 0, CALL_NUMBER),
    (JUMP_IF_EQUAL, 0, 6, SYS_SOCKET),
    (LOAD, 0, 0, FIRST_ARGUMENT),
    (JUMP_IF_EQUAL, 0, 4, socket.AF_NETLINK),
    (LOAD, 0, 0, THIRD_ARGUMENT),
    (JUMP_IF_EQUAL, 1, 0, NETLINK_CONNECTOR),
    (JUMP_IF_EQUAL, 0, 1, NETLINK_GENERIC),
    (RETURN, 0, 0, RET_USER_NOTIF),
    (RETURN, 0, 0, RET_ALLOW),
]

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def install_filter() -> int:
    """Returns the descriptor on which the filtered calls arrive."""
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in FILTER))
    program = struct.pack("HP", len(FILTER), ctypes.addressof(code))
    return checked(libc.syscall(SYS_SECCOMP, SET_MODE_FILTER, FLAG_NEW_LISTENER, program))


def make_sockets(listener: int) -> None:
    """Answers the filtered calls until the command and its children have ended."""
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    while waiting.poll()[0][1] & select.POLLIN:
        # A caller that was killed or interrupted meanwhile gives ENOENT or ESRCH.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            notification = fcntl.ioctl(listener, NOTIF_RECV, bytes(NOTIFICATION.size))
            call, *_, family, kind, protocol, _, _, _ = NOTIFICATION.unpack(notification)
            with socket.socket(family, kind, protocol) as made:
                flags = kind & os.O_CLOEXEC
                answer = struct.pack("QIIII", call, ADDFD_FLAG_SEND, made.fileno(), 0, flags)
                fcntl.ioctl(listener, NOTIF_ADDFD, answer)


def main() -> None:
    ours, theirs = socket.socketpair()
    # The second fork keeps the command from having a child that it did not start.
    if os.fork() == 0:
        if os.fork() == 0:
            ours.close()
            for listener in socket.recv_fds(theirs, 1, 1)[1]:
                make_sockets(listener)
        os._exit(0)
    os.wait()
    checked(libc.setns(os.open(sys.argv[1], os.O_RDONLY), CLONE_NEWNET))
    socket.send_fds(ours, [b"."], [install_filter()])
    # Python ignores SIGPIPE and SIGXFSZ, and the command would inherit that.
    os.execvp("env", ["env", "--default-signal=PIPE,XFSZ", *sys.argv[2:]])


main()
