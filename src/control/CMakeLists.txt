file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
sandlot_library(control ASYNC SOURCES ${sources} LINKS sandlot_node sandlot_store)
