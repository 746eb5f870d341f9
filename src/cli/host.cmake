sandlot_library(cli_host ASYNC
  SOURCES discovery.cc doctor.cc install.cc serve.cc server.cc
          bench/bare.cc bench/bench.cc bench/served.cc
  LINKS sandlot_api sandlot_cli_text sandlot_cli)
