#pragma once

#include <set>

#include "store/database.h"

// The records behind image::Depot.
namespace sandlot::store {

struct StoredFile {
  std::string name;
  std::string objectKey;
  uint64_t sizeBytes = 0;  // On a node's disk.
};

// False if one has that name already.
bool addStoredFile(Transaction& transaction, const StoredFile& file);
std::optional<StoredFile> findStoredFile(Transaction& transaction, const std::string& name);
std::set<std::string> storedObjectKeys(Transaction& transaction);

// Asks other nodes to wait, for at most so long, instead of uploading it too. False if one has
// asked that already.
bool beginFileUpload(Transaction& transaction, const std::string& name, Duration longest);
bool isFileUploading(Transaction& transaction, const std::string& name);
void endFileUpload(Transaction& transaction, const std::string& name);

// Keeps the file, stored or not, for an owner that is about to be recorded.
void claimFile(Transaction& transaction, const std::string& owner, const std::string& name);
// For the transaction that records the owner: from then on the files go as soon as that record
// does. Code::ServiceUnavailable if one has been swept since it was claimed.
void settleFiles(Transaction& transaction, const std::string& owner,
                 const std::vector<std::string>& names);

// These two forget the files that are left with no owner, and return them.
std::vector<StoredFile> dropFileOwner(Transaction& transaction, const std::string& owner);
// Of the owners that no record names, but for those with a claim since `claimedBefore`.
std::vector<StoredFile> purgeFileOwners(Transaction& transaction, Time claimedBefore);

// Those that a record names.
std::set<std::string> snapshotAndArchiveIds(Transaction& transaction);

// Returns when the object store was last listed, or nothing if another node has the turn.
std::optional<Time> takeSweepTurn(Transaction& transaction, Duration longest);
void endSweepTurn(Transaction& transaction, Time listedAt);

}  // namespace sandlot::store
