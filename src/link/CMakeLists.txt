sandlot_find_sources()
set(host_sources ${sources})
list(FILTER host_sources INCLUDE REGEX "^host/")
list(FILTER sources EXCLUDE REGEX "^host/")
sandlot_library(link GUEST SOURCES ${sources}
  LINKS sandlot_base ${NGHTTP2_STATIC}
  GUEST_LINKS sandlot_base_guest ${NGHTTP2_STATIC})
sandlot_library(link_host ASYNC SOURCES ${host_sources} LINKS sandlot_link)
sandlot_test(link SOURCES ${tests} LINKS sandlot_link_host)
