install(FILES jobtopd.service jobtop-archive.service DESTINATION lib/systemd/system)
