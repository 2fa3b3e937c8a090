jobtop_library(jobtop_model
  SOURCES commands.cc efficiency.cc merge.cc process_query.cc run_builder.cc timeline.cc
  USES jobtop_common jobtop_proto)
