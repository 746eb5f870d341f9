sandlot_find_sources()
sandlot_library(api ASYNC SOURCES ${sources}
  LINKS sandlot_control sandlot_http LibArchive::LibArchive ZLIB::ZLIB)
sandlot_embed(sandlot_api llmsText ${PROJECT_SOURCE_DIR}/src/api/native/llms.txt)
sandlot_embed(sandlot_api mcpTools ${PROJECT_SOURCE_DIR}/src/api/mcp/tools.json)
include(dashboard/assets.cmake)

# The document's parts, as one JSON array.
file(GLOB parts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/api/openapi/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${parts})
set(joined "[{}")
foreach(part ${parts})
  file(READ ${part} text)
  string(APPEND joined ",${text}")
endforeach()
file(CONFIGURE OUTPUT openapi.json CONTENT "@joined@]" @ONLY)
sandlot_embed(sandlot_api openApiParts ${CMAKE_CURRENT_BINARY_DIR}/openapi.json)

sandlot_test(api SOURCES ${tests} LINKS sandlot_api)
