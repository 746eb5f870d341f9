sandlot_library(vmm ASYNC
  SOURCES cgroups.cc driver.cc drivers.cc host.cc jail.cc launch.cc
          firecracker/api.cc firecracker/await_file.cc firecracker/driver.cc firecracker/machine.cc
          firecracker/programs.cc firecracker/requests.cc firecracker/root.cc
          firecracker/snapshot_draft.cc firecracker/uid_claim.cc firecracker/vsock.cc
          qemu/arguments.cc qemu/changed_pages.cc qemu/driver.cc qemu/machine.cc qemu/monitor.cc
          qemu/syscall_filter.cc
  LINKS sandlot_http ${SECCOMP_LIBRARY})

sandlot_test(vmm SOURCES firecracker/driver_test.cc firecracker/jail_test.cc host_test.cc jail_test.cc
             LINKS sandlot_vmm)
set_source_files_properties(firecracker/driver_test.cc PROPERTIES COMPILE_DEFINITIONS
  FIRECRACKER_STAND_IN="${PROJECT_SOURCE_DIR}/tests/firecracker/stand_in.py")
