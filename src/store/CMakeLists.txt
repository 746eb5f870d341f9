file(GLOB migrations CONFIGURE_DEPENDS migrations/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${migrations})
set(literals "")
foreach(migration ${migrations})
  file(READ ${migration} sql)
  string(APPEND literals "R\"sql(${sql})sql\",\n")
endforeach()
file(CONFIGURE OUTPUT migrations.inc CONTENT "@literals@" @ONLY)

sandlot_find_sources()
sandlot_library(store ASYNC SOURCES ${sources}
                LINKS CURL::libcurl PostgreSQL::PostgreSQL SQLite::SQLite3 ${ZSTD_LIBRARY})
target_include_directories(sandlot_store PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

sandlot_test(store SOURCES ${tests} LINKS sandlot_store)
