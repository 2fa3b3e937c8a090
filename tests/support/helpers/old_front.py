#!/usr/bin/python3
"""old_front PORT SOCKET: serves a daemon's Unix socket on a port, as release 0.1 would.

It knows no TLS and no TlsService. Root's proofs are good, and any other user's are not. It prints
the method of each call that it gets.
"""

import concurrent.futures
import subprocess
import sys
from typing import Any

import grpc  # type: ignore[import]


class Front(grpc.GenericRpcHandler):  # type: ignore[misc]
    def service(self, details: Any) -> Any:
        def answer(request: bytes, context: Any) -> Any:
            credential = dict(context.invocation_metadata())["jobtop-credential"].encode()
            unmunge = ["unmunge", "--metadata=/dev/null"]
            opened = subprocess.run(unmunge, input=credential, capture_output=True, check=False)
            proof = subprocess.check_output(["munge"], input=b"jobtop-proof-1\n" + opened.stdout)
            context.send_initial_metadata([("jobtop-proof", proof.decode().strip())])
            return grpc.insecure_channel(f"unix:{sys.argv[2]}").unary_unary(details.method)(request)

        print(details.method, flush=True)
        is_new = "TlsService" in details.method
        return None if is_new else grpc.unary_unary_rpc_method_handler(answer)


server = grpc.server(concurrent.futures.ThreadPoolExecutor(4), [Front()])
server.add_insecure_port(f"0.0.0.0:{sys.argv[1]}")
server.start()
print("listening", flush=True)
server.wait_for_termination()
