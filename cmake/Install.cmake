# Installs the headers, the libraries, and CMake and pkg-config files that work wherever the prefix is moved.

install(DIRECTORY include/ TYPE INCLUDE)
install(DIRECTORY "${library_dir}/" TYPE LIB USE_SOURCE_PERMISSIONS FILES_MATCHING PATTERN "libarrowipc.*")
install(FILES LICENSE TYPE DOC OPTIONAL)

include(CMakePackageConfigHelpers)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/arrowipc")
configure_package_config_file(cmake/arrowipc-config.cmake.in package/arrowipc-config.cmake
  INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(package/arrowipc-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  "${PROJECT_BINARY_DIR}/package/arrowipc-config.cmake"
  "${PROJECT_BINARY_DIR}/package/arrowipc-config-version.cmake"
  cmake/arrowipc-targets.cmake
  DESTINATION "${package_dir}")

file(RELATIVE_PATH includes_from_libraries "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/arrowipc.pc.in package/arrowipc.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/package/arrowipc.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
