# Embeds the recipes, and the interpreter's source, in sandlot_image_files.
set(templates ${CMAKE_CURRENT_LIST_DIR})

function(sandlot_embed_recipe symbol folder)
  set(joined ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.sh)
  set(parts ${templates}/debian.sh ${templates}/${folder}/build.sh)
  add_custom_command(OUTPUT ${joined} COMMAND cat ${parts} > ${joined} DEPENDS ${parts})
  sandlot_embed(sandlot_image_files ${symbol} ${joined})
endfunction()

sandlot_embed_recipe(kernel_recipe kernel)
sandlot_embed_recipe(base_recipe base)
sandlot_embed_recipe(interpreter_recipe code-interpreter)

# The same files give the same bytes, which name the image in the cache.
set(interpreter ${templates}/code-interpreter)
set(archive ${CMAKE_CURRENT_BINARY_DIR}/interpreter.tar)
file(GLOB interpreter_files CONFIGURE_DEPENDS ${interpreter}/sandlot_interpreter/*.*)
add_custom_command(OUTPUT ${archive} DEPENDS ${interpreter_files} VERBATIM
  COMMAND tar --create --file=${archive} --format=ustar --sort=name --mtime=@0 --owner=0 --group=0
          --numeric-owner --mode=a=rX,u+w --exclude=__pycache__ -C ${interpreter} sandlot_interpreter)
sandlot_embed(sandlot_image_files interpreter_source ${archive})
