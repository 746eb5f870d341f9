#pragma once

#include "base/process.h"
#include "vmm/options.h"

namespace sandlot::vmm::firecracker {

// A uid that no other live VMM has, whichever server on this host started it. A register that all
// servers share names each uid's last process, so the uid is free again as soon as that has ended,
// and there is nothing to release. Everything blocks.
class UidClaim {
 public:
  // The uid is reserved for as long as this object lives.
  explicit UidClaim(const UidRange& range, const fs::path& folder = "/run/sandlot");

  uid_t uid() const { return uid_; }
  // From here on it is reserved for as long as that process lives.
  void passTo(const ProcessIdentity& process) const;

 private:
  bool lockEntry(short kind) const;
  bool isInUse() const;

  Fd register_;
  uid_t uid_ = 0;
};

}  // namespace sandlot::vmm::firecracker
