# `cmake --install`, and the target `package`, which writes a .deb and a tarball to dist/.
include(GNUInstallDirs)
set(debian ${PROJECT_SOURCE_DIR}/deploy/debian)
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# Installs what the program prints for those arguments. It runs at the installation, so that a
# build of the program alone is enough.
function(sandlot_install_output folder name)
  set(file ${PROJECT_BINARY_DIR}/printed/${name})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/printed)
  install(CODE "file(REMOVE \"${file}\")
    execute_process(COMMAND \"$<TARGET_FILE:sandlot>\" ${ARGN} OUTPUT_FILE \"${file}\"
                    COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endfunction()

install(TARGETS sandlot)
sandlot_install_output(man/man1 sandlot.1 manual)
sandlot_install_output(bash-completion/completions sandlot completion bash)
sandlot_install_output(zsh/vendor-completions _sandlot completion zsh)
sandlot_install_output(fish/vendor_completions.d sandlot.fish completion fish)
install(FILES ${debian}/sandlot.service DESTINATION lib/systemd/system)
install(FILES ${debian}/sysusers.conf DESTINATION lib/sysusers.d RENAME sandlot.conf)
install(FILES ${debian}/runtime-packages README.md LICENSE TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)

file(STRINGS ${debian}/runtime-packages depends REGEX "^[a-z]")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${debian}/runtime-packages)
list(APPEND depends ca-certificates "systemd-standalone-sysusers | systemd-sysusers")
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_OUTPUT_FILE_PREFIX ${PROJECT_SOURCE_DIR}/dist)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME sandlot-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Sandlot project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "microVM sandboxes for AI agents' untrusted code")
set(CPACK_PACKAGE_DESCRIPTION "Sandlot runs each sandbox in Firecracker or QEMU, and serves the APIs of
SPACE and E2B. It is one program, which is both the server and its client.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${debian}/postinst ${debian}/prerm ${debian}/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
