#pragma once

#include <cstdint>
#include <string>

#include "base/files.h"

// What this machine offers. All that is particular to x86-64 hosts is here. Everything blocks.
namespace sandlot::vmm {

struct Finding {
  bool usable = false;
  std::string explanation;  // With the remedy, if it is not usable.
};

// Decided from /proc and /sys, never by a trial guest: on PVM hosts /dev/kvm opens, and a stock
// kernel can hang the machine. `root` stands in for "/" in tests.
Finding probeKvm(const fs::path& root = "/");

std::string hostCpu();
int64_t hostCpuCount();
// The machine's memory, or the limit of this process's cgroup if that is less.
int64_t hostMemoryMib();
// Takes a twentieth of a second.
uint64_t measureTscKhz();

}  // namespace sandlot::vmm
