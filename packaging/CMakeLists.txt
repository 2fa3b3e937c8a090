install(FILES man/jobtop.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES man/jobtop.toml.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
install(FILES man/jobtopd.8 man/jobtop-probe.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
foreach(program jobtop jobtopd)
  install(FILES completion.bash RENAME ${program}
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
install(FILES ondemand/manifest.yml ondemand/passenger_wsgi.py
  DESTINATION ${CMAKE_INSTALL_DATADIR}/jobtop/ondemand)
install(FILES jobtop.toml nginx.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/jobtop)
install(DIRECTORY monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/jobtop)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(PROGRAMS cancel-idle-gpus DESTINATION ${CMAKE_INSTALL_DATADIR}/jobtop)
