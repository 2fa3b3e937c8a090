jobtop_library(jobtop_views
  USES jobtop_accounting jobtop_proto_store jobtop_report nlohmann_json::nlohmann_json)
jobtop_library(jobtop_pages FOLDER pages USES jobtop_views USES_PRIVATELY jobtop_bundle OpenSSL::Crypto)
