sandlot_library(link GUEST
  SOURCES frames.cc guest_end.cc handshake.cc lane.cc multiplexer.cc protocol.cc
  LINKS sandlot_base ${NGHTTP2_STATIC}
  GUEST_LINKS sandlot_base_guest ${NGHTTP2_STATIC})

sandlot_library(link_host ASYNC
  SOURCES host/abandonable.cc host/agent.cc host/caller.cc host/connection.cc host/file_writer.cc host/files.cc
          host/output_reader.cc host/ports.cc host/watchers.cc
  LINKS sandlot_link)

sandlot_test(link
  SOURCES handshake_test.cc host/connection_test.cc protocol_test.cc
  LINKS sandlot_link_host)
