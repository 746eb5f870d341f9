#pragma once

#include <mutex>
#include <vector>

#include "control/fleet/fleet.h"
#include "egress/policy/address.h"

namespace sandlot::cli {

// The addresses that a fleet's nodes advertise, which guests are kept from as from their own
// host's.
class NodeAddresses {
 public:
  // It must last as long as the fleet.
  explicit NodeAddresses(control::Fleet& fleet);

  // Any thread may ask.
  bool includes(const egress::Address& address) const;

 private:
  Task<> refresh();

  control::Fleet& fleet_;
  mutable std::mutex mutex_;
  std::vector<egress::Address> addresses_;
};

}  // namespace sandlot::cli
