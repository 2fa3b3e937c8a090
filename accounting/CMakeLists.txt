jobtop_library(jobtop_accounting
  SOURCES files.cc ge_reader.cc job_record.cc line_reader.cc lsf_reader.cc pbs_reader.cc
    sacct_reader.cc usage_tally.cc
  USES jobtop_model jobtop_schedulers
  USES_PRIVATELY nlohmann_json::nlohmann_json ZLIB::ZLIB)
