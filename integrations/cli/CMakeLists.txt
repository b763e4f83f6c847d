arrowipc_cargo_build(arrowipc_cli PACKAGE arrowipc-cli OUTPUTS arrowipc ARGS --bin arrowipc)
install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/arrowipc" TYPE BIN)
