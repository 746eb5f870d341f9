sandlot_library(vmm ASYNC
  SOURCES cgroups.cc driver.cc drivers.cc host.cc jail.cc launch.cc
          qemu/arguments.cc qemu/changed_pages.cc qemu/driver.cc qemu/machine.cc qemu/monitor.cc
          qemu/syscall_filter.cc
  LINKS ${SECCOMP_LIBRARY})

sandlot_test(vmm SOURCES host_test.cc LINKS sandlot_vmm)
