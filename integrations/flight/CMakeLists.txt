# Builds libarrowipc_flight beside libarrowipc, as arrowipc::flight, and the program behind `arrowipc serve|get|put`.

file(RELATIVE_PATH libraries_from_programs "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
arrowipc_cargo_build(arrowipc_flight_cargo PACKAGE arrowipc-flight OUTPUTS libarrowipc_flight.so arrowipc-flight
  ARGS --config "env.ARROWIPC_LIB_DIR='${library_dir}'" --config "env.ARROWIPC_LIB_FROM_BIN='${libraries_from_programs}'")
add_dependencies(arrowipc_flight_cargo arrowipc_libraries)

set(flight_soname libarrowipc_flight.so.${PROJECT_VERSION_MAJOR})
set(flight_file libarrowipc_flight.so.${PROJECT_VERSION})
set(built "${CMAKE_CURRENT_BINARY_DIR}")
add_custom_command(OUTPUT "${library_dir}/${flight_file}" "${PROJECT_BINARY_DIR}/bin/arrowipc-flight"
  COMMAND "${CMAKE_COMMAND}" -E copy "${built}/libarrowipc_flight.so" ${flight_file}
  COMMAND "${CMAKE_COMMAND}" -E create_symlink ${flight_file} ${flight_soname}
  COMMAND "${CMAKE_COMMAND}" -E create_symlink ${flight_soname} libarrowipc_flight.so
  COMMAND "${CMAKE_COMMAND}" -E copy "${built}/arrowipc-flight" ../bin/arrowipc-flight
  DEPENDS "${built}/libarrowipc_flight.so" "${built}/arrowipc-flight"
  WORKING_DIRECTORY "${library_dir}" COMMENT "Making lib/${flight_file}" VERBATIM)
add_custom_target(arrowipc_flight ALL DEPENDS "${library_dir}/${flight_file}")
add_dependencies(arrowipc_flight arrowipc_flight_cargo)

include(arrowipc-flight-target.cmake)
arrowipc_import_flight("${library_dir}" "${CMAKE_CURRENT_SOURCE_DIR}/include" ${PROJECT_VERSION} GLOBAL)
add_dependencies(arrowipc::flight arrowipc_flight)

configure_file(arrowipc-flight.pc.in arrowipc-flight.pc @ONLY)
install(FILES include/arrowipc_flight.h TYPE INCLUDE)
install(DIRECTORY "${library_dir}/" TYPE LIB USE_SOURCE_PERMISSIONS FILES_MATCHING PATTERN "libarrowipc_flight.*")
install(PROGRAMS "${built}/arrowipc-flight" TYPE BIN)
install(FILES arrowipc-flight-target.cmake DESTINATION "${package_dir}")
install(FILES "${built}/arrowipc-flight.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(ARROWIPC_BUILD_TESTS)
  foreach(source ../../examples/c/flight_client.c ../../examples/c/flight_server.c tests/in_process.c)
    get_filename_component(name ${source} NAME_WE)
    add_executable(arrowipc_${name} ${source})
    set_target_properties(arrowipc_${name} PROPERTIES OUTPUT_NAME ${name} C_STANDARD 99 C_EXTENSIONS OFF)
    target_compile_options(arrowipc_${name} PRIVATE -Wall -Wextra -pedantic)
    target_link_libraries(arrowipc_${name} arrowipc::flight)
  endforeach()
  add_test(NAME flight_in_process COMMAND arrowipc_in_process)
endif()
