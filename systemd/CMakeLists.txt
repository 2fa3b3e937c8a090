install(FILES jobtopd.service DESTINATION lib/systemd/system)
