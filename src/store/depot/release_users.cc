#include "store/depot/release_users.h"

#include "store/rows.h"

namespace sandlot::store {

void noteReleaseUse(Transaction& transaction, const std::string& nodeId, const std::string& digest,
                    ReleaseUse use) {
  transaction.run(
      "INSERT INTO release_users VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (node_id, digest, is_own) DO UPDATE SET noted_at = $4",
      {nodeId, digest, static_cast<int64_t>(use), now()});
}

void endReleaseUses(Transaction& transaction, const std::string& nodeId, ReleaseUse use,
                    const std::set<std::string>& kept) {
  const std::string rows = "FROM release_users WHERE node_id = $1 AND is_own = $2";
  const auto isOwn = static_cast<int64_t>(use);
  for (const Row& row : transaction.run("SELECT digest " + rows, {nodeId, isOwn})) {
    if (kept.contains(row[0].text())) continue;
    transaction.run("DELETE " + rows + " AND digest = $3", {nodeId, isOwn, row[0]});
  }
}

std::set<std::string> releasesInUse(Transaction& transaction, Time graceBegan) {
  transaction.run(
      "DELETE FROM release_users WHERE node_id IN (SELECT id FROM nodes WHERE mode = 'terminated') "
      "OR (noted_at < $1 AND node_id NOT IN (SELECT id FROM nodes))",
      {graceBegan});
  return firstColumnAsSet(transaction.run("SELECT DISTINCT digest FROM release_users"));
}

std::vector<std::string> ownersOfRelease(Transaction& transaction, const std::string& digest) {
  return firstColumn(transaction.run(
      "SELECT node_id FROM release_users WHERE digest = $1 AND is_own = 1", {digest}));
}

}  // namespace sandlot::store
