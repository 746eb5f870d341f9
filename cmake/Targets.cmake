# Sanitizers go on host code only, since the guest agent is linked statically. Compiling such code
# takes far longer than its tests do, so checks are not inlined, and UBSan leaves the checks of
# pointers to AddressSanitizer. That halves the time.
function(sandlot_sanitize target)
  if(SANDLOT_SANITIZE)
    set(for_gcc --param=asan-instrumentation-with-call-threshold=0
                -Wno-maybe-uninitialized -Wno-tsan)
    target_compile_options(${target} PRIVATE -Og -g1 -fsanitize=${SANDLOT_SANITIZE}
      -fno-sanitize=alignment,null,object-size,pointer-overflow,vptr -fno-sanitize-recover=all
      "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:${for_gcc}>")
    target_link_options(${target} PUBLIC -fsanitize=${SANDLOT_SANITIZE})
  endif()
endfunction()

# Sets `sources` and `tests` to the C++ files in the current folder and beneath it.
macro(sandlot_find_sources)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
  set(tests ${sources})
  list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
  list(FILTER tests INCLUDE REGEX "_test\\.cc$")
endmacro()

# Compiles the sources of each folder as one unit, since they share most of their headers and
# templates. Names that are private to a file must therefore differ within its folder.
function(sandlot_unite target)
  if(NOT SANDLOT_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "in_${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# sandlot_library(NAME [ASYNC] [GUEST] SOURCES ... LINKS ...) makes the library sandlot_NAME.
#   ASYNC  it uses the event loop, and shares that precompiled header.
#   GUEST  the agent uses it too, as sandlot_NAME_guest: never sanitized, and linking only the
#          libraries under GUEST_LINKS.
function(sandlot_library name)
  cmake_parse_arguments(ARG "ASYNC;GUEST" "" "SOURCES;LINKS;GUEST_LINKS" ${ARGN})
  add_library(sandlot_${name} STATIC ${ARG_SOURCES})
  target_include_directories(sandlot_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(sandlot_${name} PUBLIC ${ARG_LINKS})
  sandlot_sanitize(sandlot_${name})
  sandlot_unite(sandlot_${name} ${ARG_SOURCES})
  if(ARG_ASYNC)
    target_link_libraries(sandlot_${name} PUBLIC sandlot_async)
    target_precompile_headers(sandlot_${name} REUSE_FROM sandlot_async)
  endif()
  if(ARG_GUEST AND SANDLOT_SANITIZE)
    add_library(sandlot_${name}_guest STATIC ${ARG_SOURCES})
    target_include_directories(sandlot_${name}_guest PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(sandlot_${name}_guest PUBLIC ${ARG_GUEST_LINKS})
    sandlot_unite(sandlot_${name}_guest ${ARG_SOURCES})
  elseif(ARG_GUEST)
    add_library(sandlot_${name}_guest ALIAS sandlot_${name})
  endif()
endfunction()

# sandlot_test(NAME SOURCES ... LINKS ...) makes the test program NAME_test.
function(sandlot_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  if(NOT SANDLOT_TESTS OR NOT ARG_SOURCES)
    return()
  endif()
  add_executable(${name}_test EXCLUDE_FROM_ALL ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${ARG_LINKS} GTest::gmock_main ${RAPIDCHECK_LIBRARY})
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  sandlot_sanitize(${name}_test)
  sandlot_unite(${name}_test ${ARG_SOURCES})
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120)
  add_dependencies(unit_tests ${name}_test)
endfunction()

# sandlot_embed(TARGET SYMBOL FILE) links a file's bytes in. See base/embedded.h.
function(sandlot_embed target symbol file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.s)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embed.s.in ${source} @ONLY)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${source})
endfunction()
