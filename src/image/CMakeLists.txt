sandlot_find_sources()
sandlot_library(image ASYNC SOURCES ${sources}
  LINKS sandlot_store sandlot_vmm ${XXHASH_LIBRARY} CURL::libcurl LibArchive::LibArchive)

add_library(sandlot_image_files STATIC)
sandlot_embed(sandlot_image_files agent_program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/sandlot-agent)
include(${PROJECT_SOURCE_DIR}/templates/recipes.cmake)
target_link_libraries(sandlot_image PRIVATE sandlot_image_files)

sandlot_test(image SOURCES ${tests} LINKS sandlot_image)
