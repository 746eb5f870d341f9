sandlot_find_sources()
add_executable(sandlot-agent ${sources})
target_link_libraries(sandlot-agent PRIVATE sandlot_link_guest sandlot_base_guest)
target_compile_options(sandlot-agent PRIVATE -O2 -ffunction-sections -fdata-sections)
target_link_options(sandlot-agent PRIVATE -static -s LINKER:--gc-sections)
sandlot_unite(sandlot-agent ${sources})

# The rest needs a machine of its own, and is tested end to end.
sandlot_test(guest
  SOURCES dispatcher.cc dispatcher_test.cc files/change_log.cc files/change_log_test.cc loop.cc
          output.cc output_test.cc users.cc users_test.cc
  LINKS sandlot_link)
