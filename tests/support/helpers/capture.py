#!/usr/bin/python3
"""capture INTERFACE FILE: writes what TCP carries on a lab host's interface, until input ends.

The bytes of each connection and direction are kept together, so that no word is split.
"""

import collections
import select
import socket
import sys
from pathlib import Path

ALL_PROTOCOLS = 3
SO_RCVBUFFORCE = 33
IPV4 = 0x0800

tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
tap.bind((sys.argv[1], ALL_PROTOCOLS))
print("capturing", flush=True)
streams: dict[bytes, bytes] = collections.defaultdict(bytes)
while tap in select.select([tap, sys.stdin], [], [])[0]:
    packet, (_, protocol, *_) = tap.recvfrom(1 << 18)
    if protocol == IPV4 and packet[9] == socket.IPPROTO_TCP:
        segment = packet[(packet[0] & 15) * 4 :]
        streams[packet[12:20] + segment[:4]] += segment[(segment[12] >> 4) * 4 :]
Path(sys.argv[2]).write_bytes(b"\n".join(streams.values()))
