"""Ports and certificates for tests."""

import socket
from pathlib import Path

from support.programs import run


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def make_certificates(folder: Path) -> str:
    """Makes NAME.pem and NAME.key for a CA, its node and tool, and a stranger. Returns [tls]."""
    for name in ("ca", "node", "tool", "stranger"):
        command: list[object] = [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-subj",
            f"/CN={name}",
        ]
        command += ["-days", 2, "-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"]
        if name in ("node", "tool"):
            command += ["-CA", folder / "ca.pem", "-CAkey", folder / "ca.key"]
            command += [
                "-addext",
                "subjectAltName=DNS:localhost",
                "-addext",
                "basicConstraints=CA:FALSE",
            ]
        assert run(command).status == 0
    files = {"cert_file": "node.pem", "key_file": "node.key", "client_ca_file": "ca.pem"}
    return "[tls]\n" + "".join(f'{key} = "{folder / name}"\n' for key, name in files.items())
