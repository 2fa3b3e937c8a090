jobtop_library(jobtop_live FOLDER live USES jobtop_gather)
jobtop_library(jobtop_screen FOLDER screen USES jobtop_live jobtop_views)

file(GLOB sources CONFIGURE_DEPENDS *.cc commands/*.cc)
add_executable(jobtop ${sources})
target_link_libraries(jobtop PRIVATE jobtop_screen CLI11::CLI11 PkgConfig::ncursesw)
add_dependencies(jobtop jobtopd)
install(TARGETS jobtop)
