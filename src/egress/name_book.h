#pragma once

#include <list>
#include <map>
#include <string>
#include <vector>

#include "egress/policy/address.h"

namespace sandlot::egress {

// The addresses to which one sandbox's latest lookups led. Programs keep answers far beyond their
// time to live, so only newer answers push older ones out.
class NameBook {
 public:
  static constexpr size_t kMaxEntries = 4096;
  static constexpr size_t kMaxNamesPerAddress = 64;

  void add(const Address& address, const std::string& name);
  // The latest comes last.
  std::vector<std::string> namesOf(const Address& address) const;

 private:
  using Entries = std::list<std::pair<Address, std::string>>;

  void remove(Entries::iterator entry);

  Entries entries_;  // The oldest comes first, in both.
  std::map<Address, std::vector<Entries::iterator>> byAddress_;
};

}  // namespace sandlot::egress
