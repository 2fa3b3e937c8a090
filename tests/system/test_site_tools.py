"""The examples of docs/api.md, reflection, health and TLS."""

import json
import os
import shutil
import sys

import pytest

from support.manual import examples
from support.network import free_port, make_certificates
from support.programs import SOURCE, run

pytestmark = pytest.mark.skipif(not shutil.which("grpcurl"), reason="there is no grpcurl")


def follow(node, text, **places):
    text = text.replace("/run/jobtop/jobtopd.sock", str(node.socket))
    text = text.replace("/usr/share/jobtop/proto", str(SOURCE / "proto"))
    for name, place in places.items():
        text = text.replace(name, place)
    return text


def shell(node, text, **places):
    return run(["bash", "-ec", follow(node, text, **places)], cwd=node.root)


def test_grpcurl_on_the_socket(node):
    node.job(123, os.getuid())
    node.start()
    result = shell(node, examples("api.md", "On the Unix socket", "sh")[0])
    assert result.status == 0, result
    for text in ("jobtop.v1.NodeService", '"status": "SERVING"', '"cpu_seconds": 9'):
        assert text in result.out


def test_python_on_the_socket(node):
    node.job(123, os.getuid())
    node.start()
    assert shell(node, examples("api.md", "On the Unix socket", "sh")[1]).status == 0
    program = follow(node, examples("api.md", "On the Unix socket", "python")[0])
    assert run([sys.executable, "-c", program], cwd=node.root).out == "123 9.0\n"


def test_certificate_sees_all_and_changes_nothing(node):
    address = f"localhost:{free_port()}"
    node.job(123, 4242)
    node.start(*node.configure(make_certificates(node.root) + f'listen = "{address}"'))
    (example,) = examples("api.md", "With a client certificate", "sh")
    example = example.replace("n1:9312", address)
    assert json.loads(shell(node, example).out)["report"]["parts"][0]["part"]["uid"] == 4242
    for bad in (
        example.replace("tool.", "stranger."),
        example.replace("-cert tool.pem -key tool.key", ""),
    ):
        result = shell(node, bad.replace("grpcurl", "grpcurl -connect-timeout 2"))
        assert result.status != 0 and result.out == ""
    keys = "-cacert ca.pem -cert tool.pem -key tool.key"
    assert (
        "PermissionDenied"
        in shell(node, f"grpcurl {keys} {address} jobtop.v1.AdminService/SetPerfLog").err
    )


def test_munge_port_tells_a_stranger_nothing(node):
    address = f"127.0.0.1:{free_port()}"
    node.listen = address
    node.start()
    assert (
        "does not support the reflection" in shell(node, f"grpcurl -plaintext {address} list").err
    )
    health = "-import-path /usr/share/jobtop/proto -proto grpc/health/v1/health.proto"
    assert (
        "Unauthenticated"
        in shell(node, f"grpcurl -plaintext {health} {address} grpc.health.v1.Health/Check").err
    )
