# Run at each build: writes HEADER with VERSION and the commit, if they have changed.

set(commit "$Format:%H$")  # git archive fills this in.
if(NOT commit MATCHES "^[0-9a-f]+$")
  execute_process(COMMAND git --git-dir=${CMAKE_CURRENT_LIST_DIR}/../.git rev-parse HEAD
    OUTPUT_VARIABLE commit ERROR_QUIET OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
string(SUBSTRING "${commit}" 0 12 commit)
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${HEADER} CONTENT "#define JOBTOP_VERSION \"${VERSION}+${commit}\"\n")
