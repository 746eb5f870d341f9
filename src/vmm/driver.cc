#include "vmm/driver.h"

#include <fmt/format.h>

#include "base/error.h"

namespace sandlot::vmm {

std::string Platform::describe() const {
  return fmt::format("{} {} ({}, device layout {}) on {}", vmm, version, isolation, layout, cpu);
}

json::object Platform::toJson() const {
  return {{"vmm", vmm},
          {"version", version},
          {"isolation", isolation},
          {"cpu", cpu},
          {"layout", layout}};
}

Platform Platform::fromJson(const json::value& value) {
  return {getText(value, "vmm"), getText(value, "version"), getText(value, "isolation"),
          getText(value, "cpu"), get<int64_t>(value, "layout")};
}

Task<std::unique_ptr<Spare>> Driver::startSpare(MachineSpec /*spec*/, fs::path /*memory*/) {
  throw Error(Code::Internal, platform().vmm + " cannot be started ahead");
}

std::string kernelArguments(const MachineSpec& spec, std::string_view link) {
  // Huge pages would make a small change dirty 2 MiB of a snapshot.
  constexpr std::string_view kUsual =
      "console=ttyS0 quiet panic=-1 cryptomgr.notests transparent_hugepage=madvise";
  // These would wake an idle guest.
  constexpr std::string_view kNoTimers =
      "nowatchdog sysctl.vm.compaction_proactiveness=0 sysctl.vm.stat_interval=30";
  return fmt::format("{} {} sandlot.link={} sandlot.layers={}", kUsual, kNoTimers, link,
                     spec.layers.size());
}

}  // namespace sandlot::vmm
