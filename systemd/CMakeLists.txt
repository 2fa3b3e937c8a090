# The prefix can be given as late as `cmake --install`. Under the usual two, systemd finds programs
# by name, which lets a tarball be unpacked in either.
install(CODE "set(units [[${CMAKE_CURRENT_SOURCE_DIR}]])")
# RHEL's SELinux policy does not let systemd mount over these files, and a unit that tried would not
# start. So only a build for Debian and its derivatives hides them.
if(EXISTS /etc/debian_version AND NOT JOBTOP_PORTABLE)
  set(passwords shadow shadow- gshadow gshadow- security/opasswd krb5.keytab)
  list(JOIN passwords " -/etc/" passwords)
  set(passwords "InaccessiblePaths=-/etc/${passwords}")
endif()
# Every unit hides the same paths.
configure_file(hidden.conf.in hidden.conf @ONLY)
install(CODE "file(READ [[${CMAKE_CURRENT_BINARY_DIR}/hidden.conf]] hidden)")
install(CODE [[
  string(STRIP "${hidden}" hidden)
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
  if(NOT prefix MATCHES "^/usr(/local)?$")
    set(programs "${prefix}/bin/")
  endif()
  foreach(unit jobtopd jobtop-archive jobtop-digest jobtop-probe@ jobtop-report jobtop-web)
    set(installed "${prefix}/lib/systemd/system/${unit}.service")
    configure_file("${units}/${unit}.service.in" "$ENV{DESTDIR}${installed}" @ONLY
      NO_SOURCE_PERMISSIONS)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${installed}")
  endforeach()
]])
install(FILES jobtop-digest.timer jobtop-mail.socket jobtop-mail@.service jobtop-probe.socket
  jobtop-report.timer DESTINATION lib/systemd/system)
