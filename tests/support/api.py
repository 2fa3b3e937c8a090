"""The messages of jobtop's API, and stand-ins for daemons that answer with them."""

import contextlib
import functools
import importlib
import subprocess
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc  # type: ignore[import]

from support.programs import SOURCE


@functools.cache
def _message_types() -> Any:
    services = [f"jobtop/v1/{name}_service.proto" for name in ("archive", "relay", "tree")]
    protoc = ["protoc", "--include_imports", "-o/dev/stdout", *services]
    described = subprocess.check_output(protoc, cwd=SOURCE / "proto")
    descriptors = importlib.import_module("google.protobuf.descriptor_pb2")
    files = descriptors.FileDescriptorSet.FromString(described)
    return importlib.import_module("google.protobuf.message_factory").GetMessages(files.file)


def message_type(name: str) -> Any:
    """The class of a message of jobtop.v1, such as "PushRequest"."""
    return _message_types()[f"jobtop.v1.{name}"]


@contextlib.contextmanager
def stand_in(
    socket: Path, service: str, methods: Mapping[str, Callable[[Any, Any], Any]]
) -> Iterator[None]:
    """Serves some methods of a service. Each gets the request and gRPC's context."""
    handlers = {
        name: grpc.unary_unary_rpc_method_handler(
            method,
            message_type(f"{name}Request").FromString,
            message_type(f"{name}Response").SerializeToString,
        )
        for name, method in methods.items()
    }
    generic = grpc.method_handlers_generic_handler(f"jobtop.v1.{service}", handlers)
    server = grpc.server(ThreadPoolExecutor(2), [generic])
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    try:
        yield
    finally:
        server.stop(0).wait()
