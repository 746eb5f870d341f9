#include "egress/name_book.h"

#include <algorithm>

namespace sandlot::egress {

void NameBook::add(const Address& address, const std::string& name) {
  auto& known = byAddress_[address];
  known.push_back(entries_.emplace(entries_.end(), address, name));
  const auto first = std::ranges::find_if(known, [&](auto entry) { return entry->second == name; });
  if (*first != known.back()) remove(*first);
  if (known.size() > kMaxNamesPerAddress) remove(known.front());
  if (entries_.size() > kMaxEntries) remove(entries_.begin());
}

void NameBook::remove(Entries::iterator entry) {
  const auto known = byAddress_.find(entry->first);
  std::erase(known->second, entry);
  if (known->second.empty()) byAddress_.erase(known);
  entries_.erase(entry);
}

std::vector<std::string> NameBook::namesOf(const Address& address) const {
  std::vector<std::string> names;
  if (const auto known = byAddress_.find(address); known != byAddress_.end()) {
    for (const auto& entry : known->second) names.push_back(entry->second);
  }
  return names;
}

}  // namespace sandlot::egress
