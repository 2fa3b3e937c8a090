jobtop_library(jobtop_rpc
  SOURCES acceptor.cc call_seal.cc call_setup.cc dial.cc fan_out.cc grpc_setup.cc listeners.cc munge.cc node_calls.cc
    relayed_calls.cc tls_keys.cc
  USES jobtop_common jobtop_proto
  USES_PRIVATELY deps::grpc OpenSSL::Crypto PkgConfig::munge spdlog::spdlog)
set_source_files_properties(munge.cc PROPERTIES
  COMPILE_DEFINITIONS JOBTOP_PORTABLE=$<BOOL:${JOBTOP_PORTABLE}>)
# OpenSSL 3's newer digest calls first load its providers, which is a sixth of a small summary's time.
set_source_files_properties(call_seal.cc PROPERTIES COMPILE_DEFINITIONS OPENSSL_SUPPRESS_DEPRECATED)
