#include "store/sandboxes.h"

#include <fmt/format.h>

#include <set>

#include "store/conditions.h"
#include "store/document.h"
#include "store/rows.h"

namespace sandlot::store {
namespace {

constexpr std::string_view kSelectSandboxes =
    "SELECT id, organization_id, name, state, template_name, updated_at, started_at, document, "
    "node_id, epoch, claimed FROM sandboxes";

json::value toJson(const std::optional<Expiry>& expiry) {
  if (!expiry) return nullptr;
  const auto afterWake = expiry->timeoutAfterWake;
  return {{"timeout", expiry->timeout.count()},
          {"action", kActionNames[expiry->action]},
          {"renewed_by_access", expiry->renewedByAccess},
          {"wake_on_access", expiry->wakeOnAccess},
          {"default", expiry->isDefault},
          {"timeout_after_wake", afterWake ? json::value(afterWake->count()) : json::value()}};
}

std::optional<Expiry> expiryFromJson(const json::value& value) {
  if (value.is_null()) return std::nullopt;
  const auto afterWake = getOptional<int64_t>(value, "timeout_after_wake");
  return Expiry{Duration(get<int64_t>(value, "timeout")),
                getNamed(kActionNames, value, "action").value(),
                get<bool>(value, "renewed_by_access"),
                get<bool>(value, "wake_on_access"),
                afterWake ? std::optional(Duration(*afterWake)) : std::nullopt,
                get<bool>(value, "default")};
}

json::object toJson(const Inbound& inbound) {
  return {{"public", inbound.isPublic},
          {"host_mask", inbound.hostMask},
          {"https_ports", json::value_from(inbound.httpsPorts)},
          {"every_port", inbound.everyPort}};
}

Inbound inboundFromJson(const json::value& value) {
  return {get<bool>(value, "public"), getText(value, "host_mask"),
          get<std::vector<uint16_t>>(value, "https_ports"), get<bool>(value, "every_port")};
}

json::value toJson(const std::optional<Origin>& origin) {
  if (!origin) return nullptr;
  return {{"sandbox_id", origin->sandboxId},
          {"snapshot_id", origin->snapshotId},
          {"fork", origin->isFork}};
}

std::optional<Origin> originIn(const json::value& document) {
  const auto value = getOptional<json::value>(document, "origin");
  if (!value) return std::nullopt;
  return Origin{getText(*value, "sandbox_id"), getText(*value, "snapshot_id"),
                get<bool>(*value, "fork")};
}

json::value toJson(const std::optional<SnapshotSchedule>& schedule) {
  if (!schedule) return nullptr;
  return {{"interval", schedule->interval.count()},
          {"keep", schedule->keep},
          {"memory", schedule->withMemory},
          {"due_at", timeToJson(schedule->dueAt)}};
}

std::optional<SnapshotSchedule> scheduleIn(const json::value& document) {
  const auto value = getOptional<json::value>(document, "snapshot_schedule");
  if (!value) return std::nullopt;
  return SnapshotSchedule{Duration(get<int64_t>(*value, "interval")), get<int64_t>(*value, "keep"),
                          get<bool>(*value, "memory"), getTime(*value, "due_at").value()};
}

json::value toJson(const std::optional<Archive>& archive) {
  if (!archive) return nullptr;
  return {{"id", archive->id},
          {"platform", archive->platform},
          {"made_at", timeToJson(archive->madeAt)},
          {"current", archive->isCurrent}};
}

std::optional<Archive> archiveIn(const json::value& document) {
  const auto value = getOptional<json::value>(document, "archive");
  if (!value) return std::nullopt;
  return Archive{getText(*value, "id"), getText(*value, "platform"),
                 getTime(*value, "made_at").value(), get<bool>(*value, "current")};
}

json::object toDocument(const Sandbox& sandbox) {
  return {{"reason", sandbox.reason},
          {"message", sandbox.message},
          {"template_reference", sandbox.templateReference},
          {"template_digest", sandbox.templateDigest},
          {"requested_vcpus", orNull(sandbox.requested.vcpus)},
          {"requested_memory_mib", orNull(sandbox.requested.memoryMib)},
          {"requested_disk_mib", orNull(sandbox.requested.diskMib)},
          {"shape", vmm::toJson(sandbox.shape)},
          {"environment", json::value_from(sandbox.environment)},
          {"metadata", sandbox.metadata},
          {"inbound", toJson(sandbox.inbound)},
          {"allows_internet", orNull(sandbox.allowsInternet)},
          {"network", sandbox.network},
          {"expiry", toJson(sandbox.expiry)},
          {"auto_lifecycle", sandbox.autoLifecycle},
          {"accessed_at", timeToJson(sandbox.accessedAt)},
          {"commanded_at", timeToJson(sandbox.commandedAt)},
          {"expires_at", timeToJson(sandbox.expiresAt)},
          {"vmm", sandbox.vmm},
          {"isolation", sandbox.isolation},
          {"started_from", sandbox.startedFrom},
          {"boots", sandbox.boots},
          {"state_before_shutdown", nameToJson(kStateNames, sandbox.stateBeforeShutdown)},
          {"origin", toJson(sandbox.origin)},
          {"snapshot_schedule", toJson(sandbox.snapshotSchedule)},
          {"archive", toJson(sandbox.archive)},
          {"created_at", timeToJson(sandbox.createdAt)}};
}

Sandbox sandboxFromRow(const Row& row) {
  const json::value document = json::parse(row[7].text());
  return {.id = row[0].text(),
          .organizationId = row[1].text(),
          .name = row[2].optionalText(),
          .state = kStateNames.find(row[3].text()).value(),
          .reason = getText(document, "reason"),
          .message = getText(document, "message"),
          .templateReference = getText(document, "template_reference"),
          .templateName = row[4].text(),
          .templateDigest = getText(document, "template_digest"),
          .requested = {getOptional<int64_t>(document, "requested_vcpus"),
                        getOptional<int64_t>(document, "requested_memory_mib"),
                        getOptional<int64_t>(document, "requested_disk_mib")},
          .shape = vmm::shapeFromJson(document.at("shape")),
          .environment = get<StringMap>(document, "environment"),
          .metadata = document.at("metadata").as_object(),
          .inbound = inboundFromJson(document.at("inbound")),
          .allowsInternet = getOptional<bool>(document, "allows_internet"),
          .network = document.at("network").as_object(),
          .expiry = expiryFromJson(document.at("expiry")),
          .autoLifecycle = document.at("auto_lifecycle").as_object(),
          .accessedAt = getTime(document, "accessed_at").value(),
          .commandedAt = getTime(document, "commanded_at").value(),
          .expiresAt = getTime(document, "expires_at"),
          .vmm = getText(document, "vmm"),
          .isolation = getText(document, "isolation"),
          .startedFrom = getText(document, "started_from"),
          .boots = get<int64_t>(document, "boots"),
          .stateBeforeShutdown = getNamed(kStateNames, document, "state_before_shutdown"),
          .createdAt = getTime(document, "created_at").value(),
          .startedAt = row[6].time(),
          .updatedAt = row[5].time(),
          .origin = originIn(document),
          .snapshotSchedule = scheduleIn(document),
          .placement = {row[8].text(), row[9].number(), row[10].number() != 0},
          .archive = archiveIn(document)};
}

// For quotas. One that a drain or a restart has suspended keeps its place.
bool countsAsRunning(const Sandbox& sandbox) {
  using enum State;
  const State state = sandbox.state;
  if (state == Suspended) return sandbox.stateBeforeShutdown.has_value();
  if (sandbox.changesWithoutVm) return false;
  return state != Stopped && state != Failed && state != Deleting && state != Deleted;
}

Conditions conditionsFor(const std::string& organizationId, const SandboxFilter& filter) {
  Conditions where{"state <> 'deleted'"};
  where.add("organization_id = {}", organizationId);
  where.add("name = {}", filter.name);
  where.add("template_name = {}", filter.templateName);
  where.add("started_at >= {}", filter.startedSince);
  if (!filter.states.empty()) {
    std::set<std::string_view> names;
    for (const State state : filter.states) names.insert(kStateNames[state]);
    where.sql += fmt::format(" AND state IN ('{}')", fmt::join(names, "', '"));
  }
  for (const auto& [key, value] : filter.metadata) {
    where.sql += " AND EXISTS (SELECT 1 FROM sandbox_metadata WHERE sandbox_id = id AND key = " +
                 where.bind(key);
    where.sql += " AND value = " + where.bind(value) + ")";
  }
  return where;
}

}  // namespace

std::vector<Sandbox> selectSandboxes(Transaction& transaction, std::string_view condition,
                                     const Row& parameters) {
  std::vector<Sandbox> sandboxes;
  for (const Row& row :
       transaction.run(fmt::format("{} WHERE {}", kSelectSandboxes, condition), parameters)) {
    sandboxes.push_back(sandboxFromRow(row));
  }
  return sandboxes;
}

void saveSandbox(Transaction& transaction, const Sandbox& sandbox) {
  const auto saved = transaction.run(
      "INSERT INTO sandboxes VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) "
      "ON CONFLICT (id) DO UPDATE SET name = $3, state = $4, template_name = $5, updated_at = $6, "
      "started_at = $7, document = $8, archive_id = $12, stowed = $13, counts_as_running = $14 "
      "WHERE sandboxes.node_id = $9 AND sandboxes.epoch = $10 RETURNING id",
      {sandbox.id, sandbox.organizationId, sandbox.name, kStateNames[sandbox.state],
       sandbox.templateName, sandbox.updatedAt, sandbox.startedAt,
       json::serialize(toDocument(sandbox)), sandbox.placement.nodeId, sandbox.placement.epoch,
       static_cast<int64_t>(sandbox.placement.isClaimed),
       sandbox.archive ? Value(sandbox.archive->id) : Value(),
       static_cast<int64_t>(sandbox.isStowed()), static_cast<int64_t>(countsAsRunning(sandbox))});
  if (saved.empty()) throw movedAway(sandbox.id);
  transaction.run("DELETE FROM sandbox_metadata WHERE sandbox_id = $1", {sandbox.id});
  for (const auto& [key, value] : sandbox.metadata) {
    const std::string text =
        value.is_string() ? std::string(value.get_string()) : json::serialize(value);
    transaction.run("INSERT INTO sandbox_metadata VALUES ($1, $2, $3)",
                    {sandbox.id, std::string(key), text});
  }
}

std::optional<Sandbox> findSandbox(Transaction& transaction, const std::string& id) {
  return firstOf(selectSandboxes(transaction, "id = $1", {id}));
}

std::vector<Sandbox> listSandboxes(Transaction& transaction, const std::string& organizationId,
                                   const SandboxFilter& filter, const std::string& after,
                                   size_t limit) {
  Conditions where = conditionsFor(organizationId, filter);
  where.page(after, limit);
  return selectSandboxes(transaction, where.sql, where.parameters);
}

std::vector<Sandbox> listSandboxes(Transaction& transaction, const std::string& organizationId,
                                   const SandboxFilter& filter, const StartOrder& order) {
  Conditions where = conditionsFor(organizationId, filter);
  if (order.after) {
    const std::string time = where.bind(order.after->first);
    where.sql += fmt::format(" AND (started_at, id) {} ({}, {})", order.ascending ? '>' : '<', time,
                             where.bind(order.after->second));
  }
  where.sql +=
      fmt::format(" ORDER BY started_at {0}, id {0} LIMIT {1}", order.ascending ? "ASC" : "DESC",
                  where.bind(static_cast<int64_t>(order.limit)));
  return selectSandboxes(transaction, where.sql, where.parameters);
}

std::vector<Sandbox> undeletedSandboxes(Transaction& transaction) {
  return selectSandboxes(transaction, "state <> 'deleted'", {});
}

void purgeDeletedSandboxes(Transaction& transaction, Time before) {
  transaction.run("DELETE FROM sandboxes WHERE state = 'deleted' AND updated_at < $1", {before});
}

Error movedAway(const std::string& sandboxId) {
  return Error(Code::ServiceUnavailable,
               fmt::format("{} is moving to another node; try again", sandboxId))
      .with("reason", "sandbox_moved");
}

bool isMovedAway(const Error& error) { return error.detail("reason") == "sandbox_moved"; }

}  // namespace sandlot::store
