#!/usr/bin/python3
"""Makes one call with a request in hexadecimal, and prints the reply's bytes or the error."""

import argparse
import runpy
from pathlib import Path

import grpc  # type: ignore[import]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("node")
    parser.add_argument("address")
    parser.add_argument("method")
    parser.add_argument("request", type=bytes.fromhex)
    parser.add_argument("--tls", action="store_true")
    options = parser.parse_args()

    tool = runpy.run_path(str(Path(__file__).with_name("site_tool")))
    certificate = tool["certificate_of"](options.node, options.address) if options.tls else ""
    statement = tool["statement_for"](
        options.node, options.address, options.method, options.request, certificate
    )
    # A call with one reply looks like a stream of one.
    call = tool["channel_to"](options.address, certificate).unary_stream(options.method)
    try:
        replies = call(options.request, metadata=tool["metadata_for"](statement), timeout=30)
        print("OK", next(replies))
    except grpc.RpcError as error:
        print(error.code().name, error.details())


if __name__ == "__main__":
    main()
