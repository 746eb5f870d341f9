sandlot_find_sources()
add_executable(sandlot-agent ${sources})
target_link_libraries(sandlot-agent PRIVATE sandlot_link_guest sandlot_base_guest)
target_compile_options(sandlot-agent PRIVATE -O2 -ffunction-sections -fdata-sections)
target_link_options(sandlot-agent PRIVATE -static -s LINKER:--gc-sections)
# Its sources share most of their headers, so they compile several times faster together.
set_target_properties(sandlot-agent PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 15)

# The rest needs a machine of its own, and is tested end to end.
sandlot_test(guest
  SOURCES dispatcher.cc dispatcher_test.cc files/change_log.cc files/change_log_test.cc loop.cc
          output.cc output_test.cc users.cc users_test.cc
  LINKS sandlot_link)
if(SANDLOT_TESTS)
  set_target_properties(guest_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
