jobtop_library(jobtop_accounting
  USES jobtop_registry
  USES_PRIVATELY nlohmann_json::nlohmann_json ZLIB::ZLIB)
