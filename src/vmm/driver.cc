#include "vmm/driver.h"

#include <fmt/format.h>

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

std::string kernelArguments(const MachineSpec& spec, std::string_view link) {
  // Huge pages would make a small change dirty 2 MiB of a snapshot.
  return fmt::format(
      "console=ttyS0 quiet panic=-1 cryptomgr.notests transparent_hugepage=madvise "
      "sandlot.link={} sandlot.layers={}",
      link, spec.layers.size());
}

}  // namespace sandlot::vmm
