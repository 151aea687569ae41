# What is installed beside the program and the libraries, which have their rules where they are built.

# The program describes itself. The variable keeps the builder's home out of the default of --state.
set(describe ${CMAKE_COMMAND} -E env NDTUNE_STATE=~/.local/state/ndtune $<TARGET_FILE:ndtune>)
add_custom_command(OUTPUT ndtune.1.gz ndtune.bash
                   COMMAND ${describe} --man-page > ndtune.1
                   COMMAND gzip --best --no-name --force ndtune.1
                   COMMAND ${describe} --bash-completion > ndtune.bash
                   DEPENDS ndtune VERBATIM)
add_custom_target(ndtune_manual ALL DEPENDS ndtune.1.gz ndtune.bash)
install(FILES ${PROJECT_BINARY_DIR}/ndtune.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/ndtune.bash RENAME ndtune
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

install(DIRECTORY kernels DESTINATION ${CMAKE_INSTALL_DATADIR}/ndtune)
install(DIRECTORY schema DESTINATION ${CMAKE_INSTALL_DATADIR}/ndtune FILES_MATCHING PATTERN *.json)
install(DIRECTORY deploy/slurm DESTINATION ${CMAKE_INSTALL_DATADIR}/ndtune/deploy USE_SOURCE_PERMISSIONS)
install(FILES deploy/nginx.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/ndtune/deploy)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN .* EXCLUDE PATTERN __pycache__ EXCLUDE)

# systemd looks in lib, whatever the folder of libraries is called.
install(FILES deploy/ndtune.service DESTINATION lib/systemd/system)
install(FILES deploy/ndtune.sysusers RENAME ndtune.conf DESTINATION lib/sysusers.d)
