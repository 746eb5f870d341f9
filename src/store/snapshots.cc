#include "store/snapshots.h"

#include <fmt/format.h>

#include "base/text.h"
#include "store/conditions.h"
#include "store/document.h"
#include "store/rows.h"

namespace sandlot::store {
namespace {

json::object toDocument(const Snapshot& snapshot) {
  return {{"has_memory", snapshot.hasMemory},
          {"size_bytes", snapshot.sizeBytes},
          {"platform", snapshot.platform},
          {"template_name", snapshot.templateName},
          {"shape", vmm::toJson(snapshot.shape)},
          {"environment", json::value_from(snapshot.environment)},
          {"network", snapshot.network},
          {"created_at", timeToJson(snapshot.createdAt)}};
}

Snapshot snapshotFromRow(const Row& row) {
  const json::value document = json::parse(row[6].text());
  return {.id = row[0].text(),
          .organizationId = row[1].text(),
          .sandboxId = row[2].text(),
          .name = row[3].optionalText(),
          .tier = kTierNames.find(row[4].text()).value(),
          .hasMemory = get<bool>(document, "has_memory"),
          .sizeBytes = get<uint64_t>(document, "size_bytes"),
          .platform = getOptional<std::string>(document, "platform").value_or(""),
          .templateName = getText(document, "template_name"),
          .templateDigest = row[5].text(),
          .shape = vmm::shapeFromJson(document.at("shape")),
          .environment = get<StringMap>(document, "environment"),
          .network = document.at("network").as_object(),
          .createdAt = getTime(document, "created_at").value()};
}

}  // namespace

void insertSnapshot(Transaction& transaction, const Snapshot& snapshot) {
  transaction.run(
      "INSERT INTO snapshots VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id) DO NOTHING",
      {snapshot.id, snapshot.organizationId, snapshot.sandboxId, snapshot.name,
       kTierNames[snapshot.tier], snapshot.templateDigest, json::serialize(toDocument(snapshot))});
}

void deleteSnapshot(Transaction& transaction, const std::string& id) {
  transaction.run("DELETE FROM snapshots WHERE id = $1", {id});
}

std::vector<Snapshot> listSnapshots(Transaction& transaction, const SnapshotFilter& filter) {
  std::vector<std::string_view> tiers;
  for (const Tier tier : filter.tiers) tiers.push_back(kTierNames[tier]);
  Conditions where{fmt::format("tier IN ('{}')", fmt::join(tiers, "', '"))};
  where.add("organization_id = {}", filter.organizationId);
  where.add("id = {}", filter.id);
  where.add("sandbox_id = {}", filter.sandboxId);
  if (filter.name) where.add("lower(name) = {}", lowerCase(*filter.name));
  where.page(filter.after, filter.limit);

  const std::string sql =
      "SELECT id, organization_id, sandbox_id, name, tier, template_digest, document "
      "FROM snapshots WHERE " +
      where.sql;
  std::vector<Snapshot> snapshots;
  for (const Row& row : transaction.run(sql, where.parameters)) {
    snapshots.push_back(snapshotFromRow(row));
  }
  return snapshots;
}

std::optional<Snapshot> newestSnapshot(Transaction& transaction, SnapshotFilter filter) {
  filter.limit = 1;
  return firstOf(listSnapshots(transaction, filter));
}

size_t countSnapshots(Transaction& transaction, const std::string& organizationId, Tier tier) {
  return transaction
      .run("SELECT count(*) FROM snapshots WHERE organization_id = $1 AND tier = $2",
           {organizationId, kTierNames[tier]})[0][0]
      .number();
}

std::set<std::string> snapshotIds(Transaction& transaction) {
  return firstColumnAsSet(transaction.run("SELECT id FROM snapshots"));
}

}  // namespace sandlot::store
