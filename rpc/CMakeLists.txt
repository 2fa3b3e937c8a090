jobtop_library(jobtop_rpc
  SOURCES acceptor.cc call_seal.cc dial.cc fan_out.cc listeners.cc munge.cc node_calls.cc
    relayed_calls.cc
  USES jobtop_common jobtop_proto
  USES_PRIVATELY deps::grpc OpenSSL::Crypto PkgConfig::munge)
