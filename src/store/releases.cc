#include "store/releases.h"

namespace sandlot::store {

void publishRelease(Transaction& transaction, const Release& release) {
  transaction.run(
      "INSERT INTO releases VALUES ($1, $2, $3, $4) ON CONFLICT (digest) DO NOTHING",
      {release.digest, release.name, release.createdAt, json::serialize(release.document)});
  for (const std::string& tag : release.tags) {
    transaction.run(
        "INSERT INTO release_tags VALUES ($1, $2, $3) "
        "ON CONFLICT (name, tag) DO UPDATE SET digest = $3 WHERE release_tags.digest <> $3",
        {release.name, tag, release.digest});
  }
}

std::vector<Release> releasesNamed(Transaction& transaction, const std::string& name) {
  std::vector<Release> releases;
  for (const Row& row :
       transaction.run("SELECT r.digest, r.created_at, r.document, t.tag FROM releases r "
                       "LEFT JOIN release_tags t ON t.digest = r.digest WHERE r.name = $1 "
                       "ORDER BY r.created_at DESC, r.digest, t.tag",
                       {name})) {
    if (releases.empty() || releases.back().digest != row[0].text()) {
      releases.push_back({row[0].text(), name, row[1].time(), json::parse(row[2].text())});
    }
    if (!row[3].isNull()) releases.back().tags.push_back(row[3].text());
  }
  return releases;
}

std::vector<std::string> templateNames(Transaction& transaction) {
  std::vector<std::string> names;
  for (const Row& row : transaction.run("SELECT DISTINCT name FROM releases ORDER BY name")) {
    names.push_back(row[0].text());
  }
  return names;
}

}  // namespace sandlot::store
