#include "store/snapshots.h"

#include <fmt/format.h>

#include "base/text.h"
#include "store/document.h"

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

std::set<std::string> firstColumn(const std::vector<Row>& rows) {
  std::set<std::string> texts;
  for (const Row& row : rows) texts.insert(row[0].text());
  return texts;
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
  std::string sql = fmt::format(
      "SELECT id, organization_id, sandbox_id, name, tier, template_digest, document "
      "FROM snapshots WHERE organization_id = $1 AND tier IN ('{}')",
      fmt::join(tiers, "', '"));
  Row parameters{filter.organizationId};
  const auto add = [&](fmt::format_string<size_t> clause, Value value) {
    parameters.push_back(std::move(value));
    sql += fmt::format(clause, parameters.size());
  };
  if (filter.id) add(" AND id = ${}", filter.id);
  if (filter.sandboxId) add(" AND sandbox_id = ${}", filter.sandboxId);
  if (filter.name) add(" AND lower(name) = ${}", lowerCase(*filter.name));
  if (!filter.after.empty()) add(" AND id < ${}", filter.after);
  add(" ORDER BY id DESC LIMIT ${}", static_cast<int64_t>(filter.limit));

  std::vector<Snapshot> snapshots;
  for (const Row& row : transaction.run(sql, parameters)) snapshots.push_back(snapshotFromRow(row));
  return snapshots;
}

std::optional<Snapshot> newestSnapshot(Transaction& transaction, SnapshotFilter filter) {
  filter.limit = 1;
  auto found = listSnapshots(transaction, filter);
  return found.empty() ? std::nullopt : std::optional(std::move(found[0]));
}

size_t countSnapshots(Transaction& transaction, const std::string& organizationId, Tier tier) {
  return transaction
      .run("SELECT count(*) FROM snapshots WHERE organization_id = $1 AND tier = $2",
           {organizationId, kTierNames[tier]})[0][0]
      .number();
}

std::set<std::string> snapshotIds(Transaction& transaction) {
  return firstColumn(transaction.run("SELECT id FROM snapshots"));
}

}  // namespace sandlot::store
