jobtop_library(jobtop_accounting USES jobtop_model jobtop_proto_store USES_PRIVATELY ZLIB::ZLIB)
