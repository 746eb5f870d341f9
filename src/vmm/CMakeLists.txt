sandlot_find_sources()
sandlot_library(vmm ASYNC SOURCES ${sources} LINKS sandlot_http ${SECCOMP_LIBRARY})
set_source_files_properties(firecracker/driver_test.cc PROPERTIES COMPILE_DEFINITIONS
  FIRECRACKER_STAND_IN="${PROJECT_SOURCE_DIR}/tests/firecracker/stand_in.py")
sandlot_test(vmm SOURCES ${tests} LINKS sandlot_vmm)
