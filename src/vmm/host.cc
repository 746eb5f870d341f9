#include "vmm/host.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>
#include <x86intrin.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "base/text.h"
#include "base/time.h"
#include "vmm/cgroups.h"
#include "vmm/shape.h"

namespace sandlot::vmm {
namespace {

struct TscSample {
  uint64_t ticks;
  Deadline time;
};

// Of several tries, the one that was least disturbed.
TscSample sampleTsc() {
  TscSample best{};
  uint64_t narrowest = UINT64_MAX;
  for (int round = 0; round < 20; ++round) {
    const uint64_t before = __rdtsc();
    const Deadline time = Deadline::clock::now();
    const uint64_t width = __rdtsc() - before;
    if (width < narrowest) best = {before + width / 2, time};
    narrowest = std::min(narrowest, width);
  }
  return best;
}

}  // namespace

Finding probeKvm(const fs::path& root) {
  const std::string cpuinfo = readFile(root / "proc/cpuinfo");
  const auto flags = split(fieldOf(cpuinfo, "flags"), ' ');
  if (std::ranges::count(flags, "vmx") + std::ranges::count(flags, "svm") == 0) {
    return {false,
            "the CPU shows neither vmx nor svm; turn on virtualization in the firmware, or nested "
            "virtualization if this is a VM"};
  }
  if (!fs::exists(root / "sys/module/kvm_intel") && !fs::exists(root / "sys/module/kvm_amd")) {
    return {false, "neither kvm_intel nor kvm_amd is loaded; load yours with modprobe"};
  }
  const Fd device(open((root / "dev/kvm").c_str(), O_RDWR | O_CLOEXEC));
  if (!device) {
    return {false, fmt::format("/dev/kvm does not open ({}); add this user to the group kvm, or "
                               "give the container that device",
                               strerror(errno))};
  }
  return {true, "the CPU has hardware virtualization, its module is loaded and /dev/kvm opens"};
}

std::string hostCpu() {
  const std::string cpuinfo = readFile("/proc/cpuinfo");
  return fmt::format("{} (family {}, model {})", fieldOf(cpuinfo, "model name"),
                     fieldOf(cpuinfo, "cpu family"), fieldOf(cpuinfo, "model"));
}

int64_t hostCpuCount() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return sysconf(_SC_NPROCESSORS_ONLN);
}

int64_t hostMemoryMib() {
  const uint64_t total = numberFieldOf(readFile("/proc/meminfo"), "MemTotal") * 1024;
  return static_cast<int64_t>(std::min(total, ownMemoryLimit()) / kMib);
}

uint64_t measureTscKhz() {
  const TscSample first = sampleTsc();
  std::this_thread::sleep_for(50ms);
  const TscSample last = sampleTsc();
  return (last.ticks - first.ticks) * 1'000'000 / ((last.time - first.time) / 1ns);
}

}  // namespace sandlot::vmm
