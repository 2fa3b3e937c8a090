#!/usr/bin/python3
"""A site's own client, written from docs/api.md. It prints the outcome of each GetParts call."""

import argparse
import hashlib
import secrets
import subprocess
import sys

import grpc  # type: ignore[import]

METHOD = "/jobtop.v1.NodeService/GetParts"


def request_for(job_id: str) -> bytes:
    selector = bytes([0x0A, len(job_id)]) + job_id.encode()
    return bytes([0x0A, len(selector)]) + selector


def statement_for(node: str, address: str, request: bytes) -> str:
    digest = hashlib.sha256(METHOD.encode() + b"\n" + request).hexdigest()
    return "\n".join(["jobtop-call-1", node, address, digest, secrets.token_hex(16)])


def filtered(command: list[str], text: str) -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address")
    parser.add_argument("job_id")
    parser.add_argument("--seal", nargs=3, metavar=("NODE", "ADDRESS", "JOB_ID"))
    parser.add_argument("--calls", type=int, default=1, help="calls with the one credential")
    options = parser.parse_args()

    metadata, statement = [], ""
    if options.seal:
        node, address, job_id = options.seal
        statement = statement_for(node, address, request_for(job_id))
        metadata = [("jobtop-credential", filtered(["munge"], statement).strip())]
    call = grpc.insecure_channel(options.address).unary_unary(METHOD)
    for _ in range(options.calls):
        try:
            _, outcome = call.with_call(request_for(options.job_id), metadata=metadata, timeout=30)
        except grpc.RpcError as error:
            print(error.code().name, error.details())
            continue
        proof = dict(outcome.initial_metadata())["jobtop-proof"]
        if filtered(["unmunge", "--metadata=/dev/null"], proof) != "jobtop-proof-1\n" + statement:
            sys.exit("the proof is wrong")
        print("OK")


main()
