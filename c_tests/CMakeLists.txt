# The C suite. Each source file is a CTest test, labelled plain, asan or valgrind.
#
#   api/     runs against the shared library
#   faults/  runs against the static one, whose calls into the C runtime it intercepts

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_options(-Wall -Wextra -pedantic)
find_package(Threads REQUIRED)
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
file(GLOB api_sources CONFIGURE_DEPENDS api/*.c)
file(GLOB faults_sources CONFIGURE_DEPENDS faults/*.c)

# Adds the programs api_<variant> and faults_<variant>; further arguments are compiler flags.
function(add_programs variant)
  add_library(support_${variant} OBJECT ${support_sources})
  target_include_directories(support_${variant} PUBLIC support "${include_dir}")
  target_compile_definitions(support_${variant} PUBLIC _GNU_SOURCE)
  target_compile_options(support_${variant} PUBLIC ${ARGN})
  target_link_libraries(support_${variant} PUBLIC Threads::Threads ${ARGN})

  add_executable(api_${variant} ${api_sources})
  target_link_libraries(api_${variant} support_${variant} arrowipc::arrowipc)

  add_executable(faults_${variant} ${faults_sources})
  target_link_libraries(faults_${variant} support_${variant} arrowipc::static)
  target_compile_definitions(faults_${variant} PRIVATE SHARED_LIBRARY="$<TARGET_FILE:arrowipc::arrowipc>")
  target_link_options(faults_${variant} PRIVATE "LINKER:@${CMAKE_CURRENT_SOURCE_DIR}/faults/wrapped.txt")
endfunction()

# Adds a test for each file of a variant's programs; further arguments are the command that runs them.
function(add_tests label variant)
  foreach(program api faults)
    foreach(source IN LISTS ${program}_sources)
      cmake_path(GET source STEM group)
      # A child can hang on a lock of AddressSanitizer's own allocator, held by another thread at the fork.
      if(NOT group STREQUAL inject AND NOT "${label}.${group}" STREQUAL asan.forking)
        add_test(NAME ${label}.${group} COMMAND ${ARGN} $<TARGET_FILE:${program}_${variant}> ${group})
        set_tests_properties(${label}.${group} PROPERTIES LABELS ${label})
      endif()
    endforeach()
  endforeach()
endfunction()

add_programs(plain)
add_tests(plain plain)

include(CheckLinkerFlag)
check_linker_flag(C -fsanitize=address,undefined ARROWIPC_HAS_ASAN)
if(ARROWIPC_HAS_ASAN)
  add_programs(asan -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_tests(asan asan)
endif()

find_program(ARROWIPC_VALGRIND valgrind)
if(ARROWIPC_VALGRIND)
  add_tests(valgrind plain "${ARROWIPC_VALGRIND}" --quiet --error-exitcode=99 --exit-on-first-error=yes --fair-sched=try
            --leak-check=full --show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect)
endif()

include(CheckLanguage)
check_language(CXX)
set(include_order_sources headers/include_order.c)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  configure_file(headers/include_order.c include_order.cpp COPYONLY)
  list(APPEND include_order_sources include_order.cpp)
endif()
foreach(source IN LISTS include_order_sources)
  foreach(ours_first 0 1)
    cmake_path(GET source FILENAME name)
    string(MAKE_C_IDENTIFIER ${name}_${ours_first} name)
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE headers)
    target_compile_definitions(${name} PRIVATE OURS_FIRST=${ours_first})
    target_link_libraries(${name} arrowipc::arrowipc)
    add_test(NAME plain.${name} COMMAND ${name})
    set_tests_properties(plain.${name} PROPERTIES LABELS plain)
  endforeach()
endforeach()
