sandlot_library(cli_text ASYNC SOURCES configuration.cc output.cc LINKS sandlot_http)
# As a header, toml++ leaves the program one shared library fewer to need.
get_target_property(toml_headers tomlplusplus::tomlplusplus INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(sandlot_cli_text SYSTEM PRIVATE ${toml_headers})

sandlot_library(cli ASYNC
  SOURCES api_client.cc attach.cc command_line.cc discovery.cc doctor.cc env.cc forward.cc
          install.cc job.cc run.cc sandboxes.cc serve.cc server.cc shell.cc terminal.cc
          bench/bare.cc bench/bench.cc bench/served.cc
          copy/copy.cc copy/copy_in.cc copy/copy_out.cc copy/local_folder.cc copy/progress.cc
          copy/remote.cc
  LINKS sandlot_api sandlot_cli_text CLI11::CLI11)

add_executable(sandlot main.cc)
target_link_libraries(sandlot PRIVATE sandlot_cli)
sandlot_sanitize(sandlot)

sandlot_test(cli SOURCES configuration_test.cc output_test.cc LINKS sandlot_cli_text)
