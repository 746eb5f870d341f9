#include "store/depot/files.h"

#include "store/rows.h"

namespace sandlot::store {
namespace {

const std::string kForgetUnowned =
    "DELETE FROM stored_files WHERE NOT EXISTS "
    "(SELECT 1 FROM file_owners o WHERE o.name = stored_files.name) ";
const std::string kUploader = "uploader";
const std::string kFileColumns = "name, object_key, size_bytes";

std::vector<StoredFile> storedFilesFrom(const std::vector<Row>& rows) {
  std::vector<StoredFile> files;
  for (const Row& row : rows) {
    files.push_back({row[0].text(), row[1].text(), static_cast<uint64_t>(row[2].number())});
  }
  return files;
}

void saveFileOwner(Transaction& transaction, const std::string& owner, const std::string& name,
                   Time claimedAt) {
  transaction.run(
      "INSERT INTO file_owners VALUES ($1, $2, $3) "
      "ON CONFLICT (owner, name) DO UPDATE SET claimed_at = $3",
      {owner, name, claimedAt});
}

}  // namespace

bool addStoredFile(Transaction& transaction, const StoredFile& file) {
  transaction.run("INSERT INTO stored_files VALUES ($1, $2, $3) ON CONFLICT (name) DO NOTHING",
                  {file.name, file.objectKey, static_cast<int64_t>(file.sizeBytes)});
  return findStoredFile(transaction, file.name).value().objectKey == file.objectKey;
}

std::optional<StoredFile> findStoredFile(Transaction& transaction, const std::string& name) {
  return firstOf(storedFilesFrom(
      transaction.run("SELECT " + kFileColumns + " FROM stored_files WHERE name = $1", {name})));
}

std::set<std::string> storedObjectKeys(Transaction& transaction) {
  return firstColumnAsSet(transaction.run("SELECT object_key FROM stored_files"));
}

// The upload is one more owner, whose claim is dated at its deadline.
bool beginFileUpload(Transaction& transaction, const std::string& name, Duration longest) {
  if (isFileUploading(transaction, name)) return false;
  saveFileOwner(transaction, kUploader, name, now() + longest);
  return true;
}

bool isFileUploading(Transaction& transaction, const std::string& name) {
  const auto rows = transaction.run(
      "SELECT 1 FROM file_owners WHERE owner = $1 AND name = $2 AND claimed_at > $3",
      {kUploader, name, now()});
  return !rows.empty();
}

void endFileUpload(Transaction& transaction, const std::string& name) {
  transaction.run("DELETE FROM file_owners WHERE owner = $1 AND name = $2", {kUploader, name});
}

void claimFile(Transaction& transaction, const std::string& owner, const std::string& name) {
  saveFileOwner(transaction, owner, name, now());
}

void settleFiles(Transaction& transaction, const std::string& owner,
                 const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (!findStoredFile(transaction, name)) {
      throw Error(Code::ServiceUnavailable,
                  "the file " + name + " left the object store before it was recorded; try again");
    }
    saveFileOwner(transaction, owner, name, Time());
  }
}

std::vector<StoredFile> dropFileOwner(Transaction& transaction, const std::string& owner) {
  const std::string forget = kForgetUnowned + "AND name = $1 RETURNING " + kFileColumns;
  std::vector<StoredFile> files;
  for (const Row& name :
       transaction.run("DELETE FROM file_owners WHERE owner = $1 RETURNING name", {owner})) {
    for (StoredFile& file : storedFilesFrom(transaction.run(forget, name))) {
      files.push_back(std::move(file));
    }
  }
  return files;
}

std::vector<StoredFile> purgeFileOwners(Transaction& transaction, Time claimedBefore) {
  transaction.run(
      "DELETE FROM file_owners WHERE claimed_at < $1 "
      "AND NOT EXISTS (SELECT 1 FROM releases r WHERE r.digest = file_owners.owner) "
      "AND NOT EXISTS (SELECT 1 FROM bundles b WHERE b.id = file_owners.owner) "
      "AND NOT EXISTS (SELECT 1 FROM uploads u WHERE u.id = file_owners.owner) "
      "AND NOT EXISTS (SELECT 1 FROM snapshots s WHERE s.id = file_owners.owner) "
      "AND NOT EXISTS (SELECT 1 FROM sandboxes s WHERE s.archive_id = file_owners.owner "
      "AND s.state <> 'deleted')",
      {claimedBefore});
  return storedFilesFrom(transaction.run(kForgetUnowned + "RETURNING " + kFileColumns));
}

std::set<std::string> snapshotAndArchiveIds(Transaction& transaction) {
  return firstColumnAsSet(
      transaction.run("SELECT id FROM snapshots UNION ALL SELECT archive_id FROM sandboxes "
                      "WHERE archive_id IS NOT NULL AND state <> 'deleted'"));
}

std::optional<Time> takeSweepTurn(Transaction& transaction, Duration longest) {
  const auto rows = transaction.run(
      "INSERT INTO sweep_turns VALUES ('objects', $2, 0) ON CONFLICT (name) "
      "DO UPDATE SET busy_until = $2 WHERE sweep_turns.busy_until < $1 RETURNING listed_at",
      {now(), now() + longest});
  if (rows.empty()) return std::nullopt;
  return rows[0][0].time();
}

void endSweepTurn(Transaction& transaction, Time listedAt) {
  transaction.run("UPDATE sweep_turns SET busy_until = 0, listed_at = $1", {listedAt});
}

}  // namespace sandlot::store
