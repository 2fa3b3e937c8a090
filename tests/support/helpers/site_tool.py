#!/usr/bin/python3
"""A site's own client, written from docs/api.md. It prints the outcome of each GetParts call."""

import argparse
import hashlib
import re
import secrets
import subprocess
import sys
from typing import Any

import grpc  # type: ignore[import]

GET_CERTIFICATE = "/jobtop.v1.TlsService/GetCertificate"
GET_PARTS = "/jobtop.v1.NodeService/GetParts"


def request_for(job_id: str, processes: bool, stacks: bool) -> bytes:
    selector = bytes([0x0A, len(job_id)]) + job_id.encode()
    wanted = (b"\x12\x00" if processes else b"") + (b"\x30\x01" if stacks else b"")
    return bytes([0x0A, len(selector)]) + selector + wanted


def statement_for(node: str, address: str, method: str, request: bytes, certificate: str) -> str:
    digest = hashlib.sha256(method.encode() + b"\n" + request).hexdigest()
    lines = ["jobtop-call-1", node, address, digest, secrets.token_hex(16)]
    if certificate:
        lines.append(hashlib.sha256(certificate.encode()).hexdigest())
    return "\n".join(lines)


def filtered(command: list[str], text: str) -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def metadata_for(statement: str) -> list[tuple[str, str]]:
    return [("jobtop-credential", filtered(["munge"], statement).strip())]


def check_proof(outcome: Any, statement: str) -> str:
    """Returns what the proof says after the statement."""
    proof = dict(outcome.initial_metadata())["jobtop-proof"]
    maker, _, payload = filtered(["unmunge", "--keys=UID"], proof).partition("\n\n")
    start = "jobtop-proof-1\n" + statement
    if not re.fullmatch(r"UID: +\S+ \(0\)", maker) or not payload.startswith(start):
        sys.exit("the proof is wrong")
    return payload.removeprefix(start)


def certificate_of(node: str, address: str) -> str:
    statement = statement_for(node, address, GET_CERTIFICATE, b"", certificate="")
    call = grpc.insecure_channel(address).unary_unary(GET_CERTIFICATE)
    _, outcome = call.with_call(b"", metadata=metadata_for(statement), timeout=30)
    return check_proof(outcome, statement).removeprefix("\n")


def channel_to(address: str, certificate: str) -> Any:
    if not certificate:
        return grpc.insecure_channel(address)
    trust = grpc.ssl_channel_credentials(root_certificates=certificate.encode())
    return grpc.secure_channel(address, trust, [("grpc.ssl_target_name_override", "jobtopd")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address")
    parser.add_argument("job_id")
    parser.add_argument("--seal", nargs=3, metavar=("NODE", "ADDRESS", "JOB_ID"))
    parser.add_argument("--calls", type=int, default=1, help="calls with the one credential")
    parser.add_argument("--processes", action="store_true", help="ask for them, and print them")
    parser.add_argument("--stacks", action="store_true", help="ask for them, and print them")
    parser.add_argument("--tls", metavar="NODE", help="use TLS with the daemon of this name")
    parser.add_argument("--seal-certificate", help="name this certificate in the credential")
    options = parser.parse_args()

    certificate = certificate_of(options.tls, options.address) if options.tls else ""
    metadata, statement = [], ""
    if options.seal:
        node, address, job_id = options.seal
        named = certificate if options.seal_certificate is None else options.seal_certificate
        request = request_for(job_id, options.processes, options.stacks)
        statement = statement_for(node, address, GET_PARTS, request, named)
        metadata = metadata_for(statement)
    call = channel_to(options.address, certificate).unary_unary(GET_PARTS)
    request = request_for(options.job_id, options.processes, options.stacks)
    for _ in range(options.calls):
        try:
            reply, outcome = call.with_call(request, metadata=metadata, timeout=30)
        except grpc.RpcError as error:
            print(error.code().name, error.details())
            continue
        check_proof(outcome, statement)
        print("OK", *([reply] if options.processes or options.stacks else []))


if __name__ == "__main__":
    main()
