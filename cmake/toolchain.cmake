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

# Most of a small file's compile time goes into the headers of Protobuf, Abseil and the standard
# library, so each target is compiled as one unit. Private names must be unique within a folder.
option(CMAKE_UNITY_BUILD "Compile the sources of each target as one unit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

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
add_compile_options(-fstack-protector-strong -ffunction-sections
  -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_definitions($<$<CONFIG:Release>:_FORTIFY_SOURCE=2>)

add_library(jobtop_settings INTERFACE)
target_include_directories(jobtop_settings INTERFACE ${PROJECT_SOURCE_DIR})
# Designated initializers leave fields out on purpose. GCC 12 reports overlapping copies in
# std::string that cannot happen (its bug 105329), and takes the sources of a unit for headers when
# it warns of subobject linkage.
target_compile_options(jobtop_settings INTERFACE
  -Wall -Wextra -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-subobject-linkage>"
  $<$<BOOL:${JOBTOP_WERROR}>:-Werror>)

# jobtop_library(NAME [FOLDER folder] [EXCEPT file...] [USES target...] [USES_PRIVATELY target...])
# makes a library of the .cc files that lie directly in a folder, by default the current one.
function(jobtop_library name)
  cmake_parse_arguments(ARG "" "FOLDER" "EXCEPT;USES;USES_PRIVATELY" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
    ${CMAKE_CURRENT_SOURCE_DIR}/${ARG_FOLDER}/*.cc)
  list(REMOVE_ITEM sources ${ARG_EXCEPT})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC jobtop_settings ${ARG_USES} PRIVATE ${ARG_USES_PRIVATELY})
endfunction()
