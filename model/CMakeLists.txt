jobtop_library(jobtop_model
  SOURCES efficiency.cc merge.cc process_query.cc run_builder.cc
  USES jobtop_common jobtop_proto)
