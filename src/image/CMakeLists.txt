sandlot_library(image ASYNC
  SOURCES built_in.cc library.cc release.cc snapshot.cc
  LINKS sandlot_vmm ${XXHASH_LIBRARY})

add_library(sandlot_image_files STATIC)
sandlot_embed(sandlot_image_files agent_program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/sandlot-agent)
sandlot_embed(sandlot_image_files kernel_recipe ${PROJECT_SOURCE_DIR}/templates/kernel/build.sh)
sandlot_embed(sandlot_image_files base_recipe ${PROJECT_SOURCE_DIR}/templates/base/build.sh)
target_link_libraries(sandlot_image PRIVATE sandlot_image_files)

sandlot_test(image SOURCES snapshot_test.cc LINKS sandlot_image)
