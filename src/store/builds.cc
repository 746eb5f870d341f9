#include "store/builds.h"

#include "store/rows.h"

namespace sandlot::store {
namespace {

const std::string kSelectBuilds =
    "SELECT id, organization_id, name, state, updated_at, document, node_id FROM builds ";

Build buildFromRow(const Row& row) {
  const json::value document = json::parse(row[5].text());
  return {.id = row[0].text(),
          .key = {row[1].text(), row[2].text()},
          .state = kBuildStateNames.find(row[3].text()).value(),
          .tags = get<std::vector<std::string>>(document, "tags"),
          .shape = vmm::shapeFromJson(document.at("shape")),
          .releaseDigest = getText(document, "release"),
          .error = getText(document, "error"),
          .failedStep = getText(document, "failed_step"),
          .createdAt = fromMicroseconds(get<int64_t>(document, "created_at")),
          .updatedAt = row[4].time(),
          .nodeId = row[6].text()};
}

std::vector<Build> selectBuilds(Transaction& transaction, const std::string& rest,
                                const Row& parameters) {
  std::vector<Build> builds;
  for (const Row& row : transaction.run(kSelectBuilds + rest, parameters)) {
    builds.push_back(buildFromRow(row));
  }
  return builds;
}

}  // namespace

void saveBuild(Transaction& transaction, const Build& build) {
  const json::object document{
      {"tags", json::value_from(build.tags)}, {"shape", vmm::toJson(build.shape)},
      {"release", build.releaseDigest},       {"error", build.error},
      {"failed_step", build.failedStep},      {"created_at", toMicroseconds(build.createdAt)}};
  transaction.run(
      "INSERT INTO builds VALUES ($1, $2, $3, $4, $5, $6, $7) "
      "ON CONFLICT (id) DO UPDATE SET state = $4, updated_at = $5, document = $6, node_id = $7",
      {build.id, build.key.organizationId, build.key.name, kBuildStateNames[build.state],
       build.updatedAt, json::serialize(document), build.nodeId});
}

std::optional<Build> findBuild(Transaction& transaction, const std::string& id) {
  return firstOf(selectBuilds(transaction, "WHERE id = $1", {id}));
}

std::vector<Build> listBuilds(Transaction& transaction, const TemplateKey& key,
                              const std::string& after, size_t limit) {
  return selectBuilds(
      transaction,
      "WHERE organization_id = $1 AND name = $2 AND ($3 = '' OR id < $3) ORDER BY id DESC LIMIT $4",
      {key.organizationId, key.name, after, static_cast<int64_t>(limit)});
}

std::vector<Build> buildsOfNode(Transaction& transaction, const std::string& nodeId) {
  return selectBuilds(transaction, "WHERE node_id = $1", {nodeId});
}

std::vector<Build> buildsUnderWay(Transaction& transaction, const TemplateKey& key) {
  return selectBuilds(transaction,
                      "WHERE organization_id = $1 AND name = $2 AND state = 'building'",
                      {key.organizationId, key.name});
}

std::set<std::string> buildIds(Transaction& transaction) {
  return firstColumnAsSet(transaction.run("SELECT id FROM builds"));
}

int64_t countWaitingBuilds(Transaction& transaction, const std::string& organizationId,
                           Time since) {
  const auto rows = transaction.run(
      "SELECT COUNT(*) FROM builds WHERE organization_id = $1 AND state = 'waiting' "
      "AND updated_at >= $2",
      {organizationId, since});
  return rows[0][0].number();
}

std::vector<std::string> buildsUnchangedSince(Transaction& transaction, Time time) {
  return firstColumn(transaction.run("SELECT id FROM builds WHERE updated_at < $1", {time}));
}

void deleteBuild(Transaction& transaction, const std::string& id) {
  transaction.run("DELETE FROM builds WHERE id = $1", {id});
}

}  // namespace sandlot::store
