jobtop_library(jobtop_schedulers USES jobtop_accounting jobtop_model jobtop_procfs)

# Every other folder here is one scheduler.
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(FILTER folders EXCLUDE REGEX "\\.|^registry$")
foreach(folder ${folders})
  jobtop_library(jobtop_${folder} FOLDER ${folder} USES jobtop_schedulers
    USES_PRIVATELY nlohmann_json::nlohmann_json PkgConfig::pugixml)
endforeach()
list(TRANSFORM folders PREPEND jobtop_)
jobtop_library(jobtop_registry FOLDER registry USES ${folders})
