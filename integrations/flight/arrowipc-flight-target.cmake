# Defines arrowipc::flight, alike for a build tree and for an installed package.

function(arrowipc_import_flight library_dir include_dir version)
  string(REGEX MATCH "^[0-9]+" major "${version}")
  add_library(arrowipc::flight SHARED IMPORTED ${ARGN})
  set_target_properties(arrowipc::flight PROPERTIES
    IMPORTED_LOCATION "${library_dir}/libarrowipc_flight.so.${version}"
    IMPORTED_SONAME libarrowipc_flight.so.${major}
    INTERFACE_INCLUDE_DIRECTORIES "${include_dir}"
    INTERFACE_LINK_LIBRARIES arrowipc::arrowipc)
endfunction()
