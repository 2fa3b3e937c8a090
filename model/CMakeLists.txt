jobtop_library(jobtop_model
  SOURCES commands.cc efficiency.cc merge.cc process_folds.cc process_query.cc
    process_selection.cc run_builder.cc timeline.cc trends.cc
  USES jobtop_common jobtop_proto)
