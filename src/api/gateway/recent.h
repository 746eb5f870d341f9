#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sandlot::api::gateway {

// A map that, once it is full, forgets the entry that was used longest ago.
template <typename Value>
class Recent {
 public:
  explicit Recent(size_t limit) : limit_(limit) {}
  Recent(const Recent&) = delete;
  Recent& operator=(const Recent&) = delete;

  std::optional<Value> find(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return std::nullopt;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->second;
  }

  void put(std::string key, Value value) {
    erase(key);
    entries_.emplace_front(std::move(key), std::move(value));
    index_.emplace(entries_.front().first, entries_.begin());
    if (entries_.size() > limit_) erase(entries_.back().first);
  }

  void erase(std::string_view key) {
    if (const auto found = index_.extract(key)) entries_.erase(found.mapped());
  }

  std::vector<std::string> newestKeys(size_t count) const {
    std::vector<std::string> keys;
    for (const auto& [key, value] : entries_) {
      if (keys.size() == count) break;
      keys.push_back(key);
    }
    return keys;
  }

 private:
  using Entries = std::list<std::pair<std::string, Value>>;

  size_t limit_;
  Entries entries_;  // The last used first.
  std::map<std::string_view, typename Entries::iterator> index_;
};

}  // namespace sandlot::api::gateway
