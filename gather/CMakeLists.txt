jobtop_library(jobtop_tree FOLDER tree USES jobtop_model jobtop_rpc)
jobtop_library(jobtop_gather USES jobtop_registry jobtop_report jobtop_tree)
