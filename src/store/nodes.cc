#include "store/nodes.h"

#include <fmt/format.h>

#include "store/document.h"
#include "store/rows.h"

namespace sandlot::store {
namespace {

json::object toDocument(const NodeReport& report) {
  json::array pools;
  for (const PoolReport& pool : report.pools) {
    pools.push_back({{"id", pool.id},
                     {"release", pool.releaseDigest},
                     {"shape", vmm::toJson(pool.shape)},
                     {"target", pool.target},
                     {"warming", pool.warming},
                     {"ready", pool.ready},
                     {"claimed", pool.claimed},
                     {"missed", pool.missed},
                     {"problem", pool.problem}});
  }
  return {{"version", report.version},
          {"vmm", report.vmm},
          {"isolation", report.isolation},
          {"platform", report.platform},
          {"cpus", report.cpus},
          {"memory_mib", report.memoryMib},
          {"free_memory_mib", report.freeMemoryMib},
          {"vms", report.vms},
          {"releases", json::value_from(report.releases)},
          {"pools", pools},
          {"stopping", report.isStopping}};
}

NodeReport reportFrom(const json::value& document) {
  NodeReport report{.version = getText(document, "version"),
                    .vmm = getText(document, "vmm"),
                    .isolation = getText(document, "isolation"),
                    .platform = getText(document, "platform"),
                    .cpus = get<int64_t>(document, "cpus"),
                    .memoryMib = get<int64_t>(document, "memory_mib"),
                    .freeMemoryMib = get<int64_t>(document, "free_memory_mib"),
                    .vms = get<int64_t>(document, "vms"),
                    .releases = get<std::set<std::string>>(document, "releases"),
                    .isStopping = get<bool>(document, "stopping")};
  for (const json::value& pool : document.at("pools").as_array()) {
    report.pools.push_back(
        {getText(pool, "id"), getText(pool, "release"), vmm::shapeFromJson(pool.at("shape")),
         get<int64_t>(pool, "target"), get<int64_t>(pool, "warming"), get<int64_t>(pool, "ready"),
         get<int64_t>(pool, "claimed"), get<int64_t>(pool, "missed"), getText(pool, "problem")});
  }
  return report;
}

std::vector<Node> selectNodes(Transaction& transaction, std::string_view rest,
                              const Row& parameters) {
  const Time time = transaction.clock();
  std::vector<Node> nodes;
  for (const Row& row : transaction.run(
           fmt::format("SELECT id, name, url, mode, mode_set_by, lease_until, created_at, report "
                       "FROM nodes {}",
                       rest),
           parameters)) {
    nodes.push_back({.id = row[0].text(),
                     .name = row[1].text(),
                     .url = row[2].text(),
                     .mode = kNodeModeNames.find(row[3].text()).value(),
                     .modeSetBy = row[4].text(),
                     .leaseUntil = row[5].time(),
                     .isLost = row[5].time() <= time,
                     .createdAt = row[6].time(),
                     .report = reportFrom(json::parse(row[7].text()))});
  }
  return nodes;
}

}  // namespace

std::string_view Node::state() const {
  if (mode == NodeMode::Terminated) return "terminated";
  if (isLost) return report.isStopping ? "stopped" : "lost";
  if (report.isStopping) return "stopping";
  return mode == NodeMode::Active ? "ready" : kNodeModeNames[mode];
}

Node renewNode(Transaction& transaction, const Node& node, Duration lease) {
  const Time time = transaction.clock();
  transaction.run(
      "INSERT INTO nodes VALUES ($1, $2, $3, 'active', '', $4, $5, $6) ON CONFLICT (id) DO UPDATE "
      "SET name = $2, url = $3, lease_until = $4, report = $6",
      {node.id, node.name, node.url, time + lease, time, json::serialize(toDocument(node.report))});
  return selectNodes(transaction, "WHERE id = $1", {node.id}).at(0);
}

std::vector<Node> listNodes(Transaction& transaction) {
  return selectNodes(transaction, "ORDER BY id", {});
}

std::optional<Node> findNode(Transaction& transaction, const std::string& idOrName) {
  auto found = selectNodes(transaction, "WHERE id = $1", {idOrName});
  if (found.empty())
    found = selectNodes(transaction, "WHERE name = $1 ORDER BY lease_until DESC", {idOrName});
  return firstOf(std::move(found));
}

void setNodeMode(Transaction& transaction, const std::string& id, NodeMode mode,
                 std::string_view setBy) {
  transaction.run("UPDATE nodes SET mode = $2, mode_set_by = $3 WHERE id = $1",
                  {id, kNodeModeNames[mode], setBy});
  transaction.announce(kNodesChannel, id);
}

void purgeNodes(Transaction& transaction, Duration lostFor) {
  transaction.run(
      "DELETE FROM nodes WHERE lease_until < $1 AND NOT EXISTS "
      "(SELECT 1 FROM sandboxes WHERE node_id = nodes.id AND state <> 'deleted')",
      {transaction.clock() - lostFor});
}

}  // namespace sandlot::store
