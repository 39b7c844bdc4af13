# What cmake --install copies, and the .deb that cpack makes of it.
include(GNUInstallDirs)

install(TARGETS culprit)
if(SKBUILD)
  install(TARGETS culprit DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
endif()
install(DIRECTORY configs/schemas DESTINATION ${CMAKE_INSTALL_DATADIR}/culprit)
install(FILES LICENSE NOTICE DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(printed_files)
# Installs what `culprit ARGN` prints.
function(install_printed name folder)
  set(file ${CMAKE_BINARY_DIR}/printed/${name})
  add_custom_command(OUTPUT ${file} DEPENDS culprit VERBATIM
    COMMAND culprit ${ARGN} > ${file}.part
    COMMAND ${CMAKE_COMMAND} -E rename ${file}.part ${file})
  install(FILES ${file} DESTINATION ${folder})
  set(printed_files ${printed_files} ${file} PARENT_SCOPE)
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/printed)
  install_printed(culprit.1 ${CMAKE_INSTALL_MANDIR}/man1 manual)
  install_printed(culprit ${CMAKE_INSTALL_DATADIR}/bash-completion/completions completion bash)
  install_printed(_culprit ${CMAKE_INSTALL_DATADIR}/zsh/site-functions completion zsh)
  add_custom_target(manual ALL DEPENDS ${printed_files})
  # Under /usr, Debian's zsh looks in another folder, and its policy wants a file named copyright.
  install(FILES ${CMAKE_BINARY_DIR}/printed/_culprit COMPONENT debian EXCLUDE_FROM_ALL
          DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
  install(FILES NOTICE RENAME copyright COMPONENT debian EXCLUDE_FROM_ALL
          DESTINATION ${CMAKE_INSTALL_DOCDIR})
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS
    ${CMAKE_BINARY_DIR} culprit Unspecified / ${CMAKE_BINARY_DIR} culprit debian /)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The culprit contributors" CACHE STRING "The .deb's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "CI test runner for GPU projects")
set(CPACK_PACKAGE_DESCRIPTION
    "Runs a GPU test suite and says, for each failure, which test did it, at which\nline, and whether this change is to blame.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "binutils, ca-certificates, git")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS gdb)
include(CPack)
