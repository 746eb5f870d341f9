sandlot_find_sources()
sandlot_library(egress ASYNC SOURCES ${sources} LINKS sandlot_http sandlot_link_host)
sandlot_test(egress SOURCES ${tests} LINKS sandlot_egress)
