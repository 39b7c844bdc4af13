include(GNUInstallDirs)
install(TARGETS culprit)
