jobtop_library(jobtop_accounting USES jobtop_model USES_PRIVATELY ZLIB::ZLIB)
