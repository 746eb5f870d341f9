#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "egress/policy/address.h"

namespace sandlot::egress {

// Whether one of this machine's interfaces has it, as of the last second. Any thread may ask.
bool isHostAddress(const Address& address);

// Keeps tenants off this host and off all that is not the public internet, but for the ranges that
// the operator has opened. Ask it about the address that is really dialled. Any thread may.
class Guard {
 public:
  explicit Guard(std::vector<Range> allowPrivate,
                 std::function<bool(const Address&)> isOwn = isHostAddress)
      : allowPrivate_(std::move(allowPrivate)), isOwn_(std::move(isOwn)) {}

  // Why not, as in "private range 10.0.0.0/8". Empty if it may be dialled.
  std::optional<std::string> refusal(const Address& address) const;

 private:
  std::vector<Range> allowPrivate_;
  std::function<bool(const Address&)> isOwn_;
};

}  // namespace sandlot::egress
