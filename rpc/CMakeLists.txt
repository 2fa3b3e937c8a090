jobtop_library(jobtop_rpc
  USES jobtop_common jobtop_proto
  USES_PRIVATELY deps::grpc OpenSSL::Crypto PkgConfig::munge spdlog::spdlog)
# OpenSSL 3's newer digest calls first load its providers, which is a sixth of a small summary's time.
target_compile_definitions(jobtop_rpc PRIVATE
  OPENSSL_SUPPRESS_DEPRECATED JOBTOP_PORTABLE=$<BOOL:${JOBTOP_PORTABLE}>)
