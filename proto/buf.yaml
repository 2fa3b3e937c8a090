version: v2
lint:
  use: [STANDARD]
  # One is gRPC's own protocol, and the other is no API.
  ignore: [grpc]
  ignore_only:
    PACKAGE_VERSION_SUFFIX: [jobtop/probe, jobtop/store]
    # Every level of the tree passes on the same response.
    RPC_REQUEST_RESPONSE_UNIQUE: [jobtop/v1/tree_service.proto]
    RPC_RESPONSE_STANDARD_NAME: [jobtop/v1/tree_service.proto]
breaking:
  use: [FILE]
