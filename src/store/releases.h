#pragma once

#include "base/json.h"
#include "store/database.h"

namespace sandlot::store {

struct Release {
  std::string digest;
  std::string name;
  Time createdAt;
  json::value document;
  std::vector<std::string> tags;
};

// Adds the release if it is new, and moves its tags to it.
void publishRelease(Transaction& transaction, const Release& release);
// Newest first.
std::vector<Release> releasesNamed(Transaction& transaction, const std::string& name);
std::vector<std::string> templateNames(Transaction& transaction);

}  // namespace sandlot::store
