file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
sandlot_library(api ASYNC SOURCES ${sources}
  LINKS sandlot_control sandlot_http LibArchive::LibArchive ZLIB::ZLIB)
sandlot_embed(sandlot_api openApiDocument ${PROJECT_SOURCE_DIR}/api/openapi.json)
sandlot_embed(sandlot_api llmsText ${PROJECT_SOURCE_DIR}/src/api/native/llms.txt)

file(GLOB_RECURSE tests CONFIGURE_DEPENDS *_test.cc)
sandlot_test(api SOURCES ${tests} LINKS sandlot_api)
