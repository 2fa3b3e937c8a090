version: v2
lint:
  use: [STANDARD]
  # One is gRPC's own protocol, and the other is no API.
  ignore: [grpc]
  ignore_only:
    PACKAGE_VERSION_SUFFIX: [jobtop/store]
breaking:
  use: [FILE]
