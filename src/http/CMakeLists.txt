sandlot_library(http ASYNC
  SOURCES beast.cc client.cc connection.cc message.cc reader.cc router.cc server.cc
          server_exchange.cc sse.cc tcp.cc tls.cc url.cc websocket.cc writer.cc
  LINKS Boost::url OpenSSL::SSL)
set_source_files_properties(beast.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

sandlot_test(http SOURCES parsing_test.cc server_test.cc transport_test.cc LINKS sandlot_http)
