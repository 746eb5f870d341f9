sandlot_find_sources()
sandlot_library(http ASYNC SOURCES ${sources} LINKS Boost::url OpenSSL::SSL)
set_source_files_properties(beast.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  SKIP_UNITY_BUILD_INCLUSION ON)
sandlot_test(http SOURCES ${tests} LINKS sandlot_http)
