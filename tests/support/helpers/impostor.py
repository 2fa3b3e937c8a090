#!/usr/bin/python3
"""impostor PORT [BYTES]: answers like a jobtopd, with the best proof that a user can make.

With BYTES, it gives an answer of that size, and no proof.
"""

import concurrent.futures
import subprocess
import sys
from typing import Any

import grpc  # type: ignore[import]


def answer(_request: bytes, context: Any) -> bytes:
    if len(sys.argv) > 2:
        return bytes(int(sys.argv[2]))
    credential = dict(context.invocation_metadata())["jobtop-credential"].encode()
    opened = subprocess.run(
        ["unmunge", "--metadata=/dev/null"], input=credential, capture_output=True, check=False
    )
    proof = subprocess.check_output(["munge"], input=b"jobtop-proof-1\n" + opened.stdout)
    context.send_initial_metadata([("jobtop-proof", proof.decode().strip())])
    return b""


handlers = {"GetParts": grpc.unary_unary_rpc_method_handler(answer)}
server = grpc.server(
    concurrent.futures.ThreadPoolExecutor(2),
    [grpc.method_handlers_generic_handler("jobtop.v1.NodeService", handlers)],
)
server.add_insecure_port(f"0.0.0.0:{sys.argv[1]}")
server.start()
print("listening", flush=True)
server.wait_for_termination()
