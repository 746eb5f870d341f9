#pragma once

#include "store/database.h"

// The files that a fleet's tenants have sent for their builds.
namespace sandlot::store {

struct Upload {
  std::string organizationId;
  std::string name;
  std::string id;      // Owns its file.
  std::string digest;  // That file's name.
  uint64_t sizeBytes = 0;
};

// Replaces the one of that name, and removes those unused since `idleSince`, oldest first, until
// the organization's take at most `limit`. False if they still take more.
bool saveUpload(Transaction& transaction, const Upload& upload, uint64_t limit, Time idleSince);
// Its digest. This counts as a use.
std::optional<std::string> useUpload(Transaction& transaction, const std::string& organizationId,
                                     const std::string& name);
void purgeUploads(Transaction& transaction, Time unusedSince);

}  // namespace sandlot::store
