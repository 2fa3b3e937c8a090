# Bundles the pages and their libraries into one script and one style sheet, and those into a library.
find_program(NPM npm REQUIRED)
set(here ${CMAKE_CURRENT_BINARY_DIR})

add_custom_command(OUTPUT ${here}/node_modules/.package-lock.json
  COMMAND ${CMAKE_COMMAND} -E copy package.json package-lock.json ${here}
  COMMAND ${NPM} ci --prefix ${here} --omit=dev --ignore-scripts --no-audit --no-fund --loglevel=error
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS package.json package-lock.json
  COMMENT "Installing the pages' libraries")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
add_custom_command(OUTPUT ${here}/main.js ${here}/main.css
  COMMAND ./bundle ${here}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${here}/node_modules/.package-lock.json bundle tsconfig.json ${sources}
  COMMENT "Bundling the pages")

add_custom_command(OUTPUT ${here}/bundle.cc
  COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${here}/main.js ${here}/main.css)
add_library(jobtop_bundle STATIC ${here}/bundle.cc)
set_target_properties(jobtop_bundle PROPERTIES UNITY_BUILD OFF)
