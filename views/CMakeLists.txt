jobtop_library(jobtop_views
  USES jobtop_accounting jobtop_proto_store jobtop_report nlohmann_json::nlohmann_json)
