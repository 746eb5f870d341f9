#include "store/releases.h"

#include "base/ids.h"

namespace sandlot::store {

std::string addRelease(Transaction& transaction, const TemplateKey& key, const std::string& digest,
                       const json::value& document, const std::string& buildId) {
  transaction.run("INSERT INTO releases VALUES ($1, $2, $3, $4) ON CONFLICT (digest) DO NOTHING",
                  {digest, key.name, now(), json::serialize(document)});
  // A start that finds the built-in releases in place writes nothing, so a full disk allows it.
  transaction.run(
      "INSERT INTO template_releases VALUES ($4, $1, $2, $3, $5, $6, $6) "
      "ON CONFLICT (organization_id, name, digest) DO UPDATE SET build_id = $5, wanted_at = $6 "
      "WHERE template_releases.build_id <> $5",
      {key.organizationId, key.name, digest, newId("rel_"), buildId, now()});
  const auto rows = transaction.run(
      "SELECT id FROM template_releases WHERE organization_id = $1 AND name = $2 AND digest = $3",
      {key.organizationId, key.name, digest});
  return rows[0][0].text();
}

std::vector<Release> releasesOf(Transaction& transaction, const TemplateKey& key) {
  std::vector<Release> releases;
  for (const Row& row : transaction.run(
           "SELECT m.id, m.digest, m.build_id, m.created_at, r.document, t.tag, t.created_at "
           "FROM template_releases m JOIN releases r ON r.digest = m.digest "
           "LEFT JOIN template_tags t ON t.release_id = m.id "
           "WHERE m.organization_id = $1 AND m.name = $2 ORDER BY m.id DESC",
           {key.organizationId, key.name})) {
    if (releases.empty() || releases.back().id != row[0].text()) {
      releases.push_back(
          {row[0].text(), row[1].text(), row[2].text(), row[3].time(), json::parse(row[4].text())});
    }
    if (!row[5].isNull()) releases.back().tags[row[5].text()] = row[6].time();
  }
  return releases;
}

std::optional<std::string> templateOfRelease(Transaction& transaction,
                                             const std::string& organizationId,
                                             const std::string& releaseId) {
  const auto rows = transaction.run(
      "SELECT name FROM template_releases WHERE id = $2 AND organization_id IN ('', $1)",
      {organizationId, releaseId});
  return rows.empty() ? std::nullopt : rows[0][0].optionalText();
}

std::optional<json::value> findReleaseDocument(Transaction& transaction,
                                               const std::string& digest) {
  const auto rows = transaction.run("SELECT document FROM releases WHERE digest = $1", {digest});
  if (rows.empty()) return std::nullopt;
  return json::parse(rows[0][0].text());
}

std::vector<json::value> releaseDocuments(Transaction& transaction) {
  std::vector<json::value> documents;
  for (const Row& row : transaction.run("SELECT document FROM releases")) {
    documents.push_back(json::parse(row[0].text()));
  }
  return documents;
}

size_t purgeReleases(Transaction& transaction, Time before, const std::set<std::string>& spared) {
  // A sandbox's digest is in its document. Other text that matches only keeps a release longer.
  const auto isNeeded = [&](const std::string& digest) {
    const std::string query =
        "SELECT 1 FROM snapshots WHERE template_digest = $1 UNION ALL "
        "SELECT 1 FROM sandboxes WHERE state <> 'deleted' AND document LIKE $2 LIMIT 1";
    return spared.contains(digest) || !transaction.run(query, {digest, "%" + digest + "%"}).empty();
  };
  for (const Row& row :
       transaction.run("SELECT id, digest FROM template_releases WHERE wanted_at < $1 "
                       "AND id NOT IN (SELECT release_id FROM template_tags)",
                       {before})) {
    if (isNeeded(row[1].text())) continue;
    transaction.run("DELETE FROM template_releases WHERE id = $1", {row[0]});
  }
  size_t removed = 0;
  for (const Row& row : transaction.run("SELECT digest FROM releases WHERE digest NOT IN (SELECT "
                                        "digest FROM template_releases)")) {
    if (isNeeded(row[0].text())) continue;
    transaction.run("DELETE FROM releases WHERE digest = $1", {row[0]});
    transaction.run("DELETE FROM bundles WHERE release_digest = $1", {row[0]});
    ++removed;
  }
  return removed;
}

}  // namespace sandlot::store
