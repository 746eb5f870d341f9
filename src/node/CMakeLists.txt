sandlot_find_sources()
sandlot_library(node ASYNC SOURCES ${sources} LINKS sandlot_egress sandlot_image sandlot_link_host)
sandlot_test(node SOURCES ${tests} LINKS sandlot_node)
