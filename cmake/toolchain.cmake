# Language level, warnings and build accelerators, and the function that declares a library.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base directory, checkouts in different places share their cache entries.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold HAVE_MOLD)
if(HAVE_MOLD)
  add_link_options(-fuse-ld=mold)
endif()
add_link_options(LINKER:--as-needed,--gc-sections,-z,relro,-z,now)
add_compile_options(-fstack-protector-strong -ffunction-sections)
add_compile_definitions($<$<CONFIG:Release>:_FORTIFY_SOURCE=2>)

add_library(jobtop_settings INTERFACE)
target_include_directories(jobtop_settings INTERFACE ${PROJECT_SOURCE_DIR})
# Designated initializers leave fields out on purpose. GCC 12 reports overlapping copies in
# std::string that cannot happen (its bug 105329).
target_compile_options(jobtop_settings INTERFACE
  -Wall -Wextra -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
  $<$<BOOL:${JOBTOP_WERROR}>:-Werror>)

# jobtop_library(NAME SOURCES file... [USES target...] [USES_PRIVATELY target...])
function(jobtop_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES;USES_PRIVATELY" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC jobtop_settings ${ARG_USES} PRIVATE ${ARG_USES_PRIVATELY})
endfunction()
