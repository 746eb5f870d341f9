#pragma once

#include "base/json.h"
#include "store/database.h"

// The bundles that a fleet has agreed on. See image::Library.
namespace sandlot::store {

struct SharedBundle {
  std::string key;
  std::string id;             // Owns its files.
  std::string releaseDigest;  // Empty unless it is of use to one release only.
  json::value document;
};

// False if the key has one already.
bool addBundle(Transaction& transaction, const SharedBundle& bundle);
// Its document. This counts as a use.
std::optional<json::value> useBundle(Transaction& transaction, const std::string& key);
std::vector<json::value> bundlesOfRelease(Transaction& transaction, const std::string& digest);
// Removes those that have been unused since `unusedSince`, and those of a release that is not on
// record if they have been unused since `graceBegan`. Returns how many.
size_t purgeBundles(Transaction& transaction, Time unusedSince, Time graceBegan);

}  // namespace sandlot::store
