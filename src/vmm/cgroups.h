#pragma once

#include <utility>
#include <vector>

#include "vmm/host.h"
#include "vmm/shape.h"

namespace sandlot::vmm {

// Where VMMs get a cgroup (version 2) each. Everything blocks.
class Cgroups {
 public:
  // Changes nothing. Cgroups are usable in a group that was delegated to this process alone, and
  // for root.
  static Cgroups find();

  const Finding& finding() const { return finding_; }
  // Makes the parent ready to hold limited groups. On failure, cgroups become unusable.
  void activate();
  // Empty if cgroups are not usable.
  fs::path pathFor(const std::string& id) const;

 private:
  Finding finding_;
  fs::path parent_;
  bool parentHoldsServer_ = false;
};

// Pairs of a control file and its value: the guest's share and the VMM's own needs.
std::vector<std::pair<std::string, std::string>> cgroupLimits(const Shape& shape);
void createCgroup(const fs::path& path, const Shape& shape);
// Call it once the VMM has ended.
void removeCgroup(const fs::path& path);

// The least memory.max above this process, in bytes.
uint64_t ownMemoryLimit();

}  // namespace sandlot::vmm
