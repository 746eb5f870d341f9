sandlot_find_sources()
sandlot_library(control ASYNC SOURCES ${sources} LINKS sandlot_node sandlot_store)
sandlot_test(control SOURCES ${tests} LINKS sandlot_control)
