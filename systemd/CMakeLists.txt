# The prefix can be given as late as `cmake --install`. Under the usual two, systemd finds programs
# by name, which lets a tarball be unpacked in either.
install(CODE "set(units [[${CMAKE_CURRENT_SOURCE_DIR}]])")
install(CODE [[
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
  if(NOT prefix MATCHES "^/usr(/local)?$")
    set(programs "${prefix}/bin/")
  endif()
  foreach(unit jobtopd jobtop-archive jobtop-report)
    set(installed "${prefix}/lib/systemd/system/${unit}.service")
    configure_file("${units}/${unit}.service.in" "$ENV{DESTDIR}${installed}" @ONLY
      NO_SOURCE_PERMISSIONS)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${installed}")
  endforeach()
]])
install(FILES jobtop-report.timer DESTINATION lib/systemd/system)
