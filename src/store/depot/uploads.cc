#include "store/depot/uploads.h"

namespace sandlot::store {

bool saveUpload(Transaction& transaction, const Upload& upload, uint64_t limit, Time idleSince) {
  transaction.run(
      "INSERT INTO uploads VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (organization_id, name) "
      "DO UPDATE SET id = $3, digest = $4, size_bytes = $5, used_at = $6",
      {upload.organizationId, upload.name, upload.id, upload.digest,
       static_cast<int64_t>(upload.sizeBytes), now()});
  const auto rows = transaction.run(
      "SELECT id, size_bytes, used_at FROM uploads WHERE organization_id = $1 ORDER BY used_at",
      {upload.organizationId});
  uint64_t total = 0;
  for (const Row& row : rows) total += row[1].number();
  for (const Row& row : rows) {
    if (total <= limit || row[2].time() >= idleSince) break;
    transaction.run("DELETE FROM uploads WHERE id = $1", {row[0]});
    total -= row[1].number();
  }
  return total <= limit;
}

std::optional<std::string> useUpload(Transaction& transaction, const std::string& organizationId,
                                     const std::string& name) {
  const auto rows = transaction.run(
      "UPDATE uploads SET used_at = $3 WHERE organization_id = $1 AND name = $2 RETURNING digest",
      {organizationId, name, now()});
  return rows.empty() ? std::nullopt : rows[0][0].optionalText();
}

void purgeUploads(Transaction& transaction, Time unusedSince) {
  transaction.run("DELETE FROM uploads WHERE used_at < $1", {unusedSince});
}

}  // namespace sandlot::store
