#include "store/depot/bundles.h"

namespace sandlot::store {

bool addBundle(Transaction& transaction, const SharedBundle& bundle) {
  const auto added = transaction.run(
      "INSERT INTO bundles VALUES ($1, $2, $3, $4, $5) ON CONFLICT (key) DO NOTHING RETURNING id",
      {bundle.key, bundle.id, bundle.releaseDigest, now(), json::serialize(bundle.document)});
  return !added.empty();
}

std::optional<json::value> useBundle(Transaction& transaction, const std::string& key) {
  const auto rows = transaction.run(
      "UPDATE bundles SET used_at = $2 WHERE key = $1 RETURNING document", {key, now()});
  if (rows.empty()) return std::nullopt;
  return json::parse(rows[0][0].text());
}

std::vector<json::value> bundlesOfRelease(Transaction& transaction, const std::string& digest) {
  std::vector<json::value> documents;
  for (const Row& row : transaction.run(
           "SELECT document FROM bundles WHERE release_digest = $1 ORDER BY key", {digest})) {
    documents.push_back(json::parse(row[0].text()));
  }
  return documents;
}

size_t purgeBundles(Transaction& transaction, Time unusedSince, Time graceBegan) {
  const auto removed = transaction.run(
      "DELETE FROM bundles WHERE used_at < $1 OR (used_at < $2 AND release_digest <> '' "
      "AND release_digest NOT IN (SELECT digest FROM releases)) RETURNING id",
      {unusedSince, graceBegan});
  return removed.size();
}

}  // namespace sandlot::store
