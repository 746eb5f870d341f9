sandlot_find_sources()
set(text_sources ${sources})
list(FILTER text_sources INCLUDE REGEX "^(configuration|output\\.cc)")
list(REMOVE_ITEM sources ${text_sources} main.cc)
sandlot_library(cli_text ASYNC SOURCES ${text_sources} LINKS sandlot_control)
# As a header, toml++ leaves the program one shared library fewer to need.
get_target_property(toml_headers tomlplusplus::tomlplusplus INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(sandlot_cli_text SYSTEM PRIVATE ${toml_headers})

sandlot_library(cli ASYNC SOURCES ${sources} LINKS sandlot_api sandlot_cli_text CLI11::CLI11)

set_source_files_properties(command_line.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(sandlot main.cc)
target_link_libraries(sandlot PRIVATE sandlot_cli)
sandlot_sanitize(sandlot)

sandlot_test(cli SOURCES ${tests} LINKS sandlot_cli_text)
