jobtop_library(jobtop_cli FOLDER cli USES jobtop_common USES_PRIVATELY CLI11::CLI11)
jobtop_library(jobtop_launch FOLDER launch USES jobtop_rpc)
jobtop_library(jobtop_live FOLDER live USES jobtop_gather)
jobtop_library(jobtop_screen FOLDER screen USES jobtop_live jobtop_views)
jobtop_library(jobtop_client_shared FOLDER shared USES jobtop_cli jobtop_gather jobtop_pages)
jobtop_library(jobtop_terminal FOLDER terminal USES jobtop_cli jobtop_screen
  USES_PRIVATELY PkgConfig::ncursesw)
jobtop_library(jobtop_web FOLDER web USES jobtop_client_shared jobtop_live
  USES_PRIVATELY OpenSSL::Crypto ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_include_directories(jobtop_web SYSTEM PRIVATE ${metrics_INCLUDE_DIRS})
jobtop_library(jobtop_commands FOLDER commands USES jobtop_launch jobtop_terminal jobtop_web)

add_executable(jobtop main.cc)
target_link_libraries(jobtop PRIVATE jobtop_commands)
add_dependencies(jobtop jobtopd)
install(TARGETS jobtop)
