jobtop_library(jobtop_model USES jobtop_common jobtop_lustre jobtop_proto)
jobtop_library(jobtop_advice FOLDER advice USES jobtop_model jobtop_procfs)
jobtop_library(jobtop_report FOLDER report USES jobtop_advice)
