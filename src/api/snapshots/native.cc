// The native API's routes for snapshots, forks and rollbacks.

#include <fmt/format.h>

#include "api/native/handlers.h"
#include "api/paging.h"
#include "api/snapshots/records.h"
#include "api/snapshots/routes.h"
#include "control/snapshots/reference.h"
#include "control/snapshots/snapshots.h"

namespace sandlot::api::snapshots {
namespace {

using enum Needs;
using enum IdempotencyKey;

enum class Type { Disk, Full };
constexpr auto kTypeNames = enumNames<Type>("disk", "full");

constexpr Duration kDefaultInterval = 15min;
constexpr int64_t kDefaultKeep = 8;
constexpr int64_t kMaxKeep = 100;

std::string_view typeOf(bool withMemory) {
  return kTypeNames[withMemory ? Type::Full : Type::Disk];
}

bool readWithMemory(const Field& body) {
  return !body["snapshot_type"] || body["snapshot_type"].choice(kTypeNames) == Type::Full;
}

json::object toJson(const store::Snapshot& snapshot) {
  const json::object resources{{"vcpu", snapshot.shape.vcpus},
                               {"memory_mib", snapshot.shape.memoryMib},
                               {"disk_mib", snapshot.shape.diskMib}};
  return {{"id", snapshot.id},
          {"sandbox_id", snapshot.sandboxId},
          {"snapshot_type", typeOf(snapshot.hasMemory)},
          {"state", "ready"},
          {"label", orNull(snapshot.name)},
          {"retention_tier", store::kTierNames[snapshot.tier]},
          {"size_bytes", snapshot.sizeBytes},
          {"resources", resources},
          {"template", snapshot.templateName},
          {"template_digest", snapshot.templateDigest},
          {"failure_reason", nullptr},
          {"created_at", formatTime(snapshot.createdAt)}};
}

Task<Reply> forkSandbox(const Call& call) {
  const std::string id = call.sandboxId();
  const json::value body = co_await call.readOptionalJson();
  const int64_t count = readForkCount(Field(body)["count"]);
  const auto key = call.key({{"count", count}});
  const auto operation =
      co_await call.services.snapshots->fork(call.caller, id, count, std::nullopt, key);
  co_return co_await native::accepted(call, operation);
}

Task<Reply> checkpoint(const Call& call) {
  const std::string id = call.sandboxId();
  const auto key = call.key();
  const auto operation = co_await call.services.snapshots->checkpoint(call.caller, id, key);
  co_return co_await native::accepted(call, operation);
}

Task<Reply> rollBack(const Call& call) {
  const std::string id = call.sandboxId();
  const json::value text = co_await call.readOptionalJson();
  const Field body(text);
  // A misspelt name must not mean the checkpoint, since a rollback cannot be undone.
  body.allowOnly({"snapshot_name", "auto_restart"});
  std::optional<std::string> reference;
  if (const Field name = body["snapshot_name"]) reference = name.nonEmptyText(384);
  const bool restart = body["auto_restart"].booleanOr(false);
  const auto key = call.key({{"snapshot_name", orNull(reference)}, {"auto_restart", restart}});
  const auto operation =
      co_await call.services.snapshots->rollBack(call.caller, id, reference, restart, key);
  co_return co_await native::accepted(call, operation);
}

Task<Reply> enableSnapshots(const Call& call) {
  const std::string id = call.sandboxId();
  const json::value text = co_await call.readOptionalJson();
  const Field body(text);
  const store::SnapshotSchedule schedule{
      .interval = body["interval"] ? body["interval"].wholeSeconds() : kDefaultInterval,
      .keep = body["keep"] ? body["keep"].integer(1, kMaxKeep) : kDefaultKeep,
      .withMemory = readWithMemory(body)};
  const auto key = call.key({{"interval", wholeSeconds(schedule.interval)},
                             {"keep", schedule.keep},
                             {"memory", schedule.withMemory}});
  const auto operation = co_await call.services.snapshots->schedule(call.caller, id, schedule, key);
  co_return co_await native::accepted(call, operation);
}

Task<Reply> disableSnapshots(const Call& call) {
  return native::submitAction(call, store::Action::DisableSnapshots);
}

Task<Reply> takeSnapshot(const Call& call) {
  const std::string id = call.sandboxId();
  const json::value text = co_await call.readOptionalJson();
  const Field body(text);
  const auto label = readSnapshotName(body["label"]);
  const bool withMemory = readWithMemory(body);
  const auto key = call.key({{"label", orNull(label)}, {"memory", withMemory}});
  const auto operation =
      co_await call.services.snapshots->take(call.caller, id, label, withMemory, key);
  co_return co_await native::accepted(call, operation);
}

Task<Reply> pageOf(const Call& call, std::optional<std::string> sandboxId) {
  Page page(call, "snapshots of " + sandboxId.value_or("all"));
  store::SnapshotFilter filter{
      .sandboxId = sandboxId, .after = page.after(), .limit = page.wanted()};
  if (const auto label = call.exchange.target().parameter("label")) {
    filter.name = control::plainReference(*label);
  }
  const auto found = co_await call.services.snapshots->list(call.caller, filter);
  for (const store::Snapshot& snapshot : found) {
    if (!page.add(snapshot.id, toJson(snapshot))) break;
  }
  co_return page.finish();
}

Task<Reply> listSnapshots(const Call& call) {
  return pageOf(call, std::optional<std::string>(call.exchange.target().parameter("sandbox_id")));
}

Task<Reply> listSnapshotsOfSandbox(const Call& call) {
  const auto sandbox = co_await call.services.sandboxes.get(call.caller, call.sandboxId());
  co_return co_await pageOf(call, sandbox.id);
}

Task<Reply> getSnapshot(const Call& call) {
  const std::string id = call.id("snapshot_id", control::kSnapshotIdPrefix);
  const store::Snapshot snapshot = co_await call.services.snapshots->get(call.caller, id);
  if (call.parameters.contains("id") && call.sandboxId() != snapshot.sandboxId) {
    throw control::noSuchSnapshot(id);
  }
  co_return jsonReply(200, toJson(snapshot));
}

Task<Reply> deleteSnapshot(const Call& call) {
  const std::string id = call.id("snapshot_id", control::kSnapshotIdPrefix);
  co_await call.services.snapshots->remove(call.caller, id);
  co_return Reply{204};
}

// clang-format off
constexpr Route kRoutes[] = {
    {"POST",   "/v1/sandboxes/{id}:fork",                    User,   Required, forkSandbox},
    {"POST",   "/v1/sandboxes/{id}:checkpoint",              User,   Required, checkpoint},
    {"POST",   "/v1/sandboxes/{id}:rollback",                User,   Required, rollBack},
    {"POST",   "/v1/sandboxes/{id}:enable_snapshots",        User,   Required, enableSnapshots},
    {"POST",   "/v1/sandboxes/{id}:disable_snapshots",       User,   Required, disableSnapshots},
    {"POST",   "/v1/sandboxes/{id}/snapshots",               User,   Required, takeSnapshot},
    {"GET",    "/v1/sandboxes/{id}/snapshots",               AnyKey, Unused,   listSnapshotsOfSandbox},
    {"GET",    "/v1/sandboxes/{id}/snapshots/{snapshot_id}", AnyKey, Unused,   getSnapshot},
    {"GET",    "/v1/snapshots",                              AnyKey, Unused,   listSnapshots},
    {"GET",    "/v1/snapshots/{snapshot_id}",                AnyKey, Unused,   getSnapshot},
    {"DELETE", "/v1/snapshots/{snapshot_id}",                User,   Unused,   deleteSnapshot},
};
// clang-format on

}  // namespace

void addNativeRoutes(Router& router) { addRoutes(router, kRoutes); }

void describeSnapshots(const store::Sandbox& sandbox, json::object& record) {
  record["origin"] = nullptr;
  if (const auto& origin = sandbox.origin) {
    record["origin"] =
        json::object{{"type", origin->isFork ? "fork" : "snapshot"},
                     {"sandbox_id", origin->sandboxId},
                     {"snapshot_id", textOrNull(origin->isFork ? "" : origin->snapshotId)}};
  }
  record["periodic_snapshots"] = nullptr;
  if (const auto& schedule = sandbox.snapshotSchedule) {
    record["periodic_snapshots"] = json::object{{"interval", secondsText(schedule->interval)},
                                                {"keep", schedule->keep},
                                                {"snapshot_type", typeOf(schedule->withMemory)}};
  }
}

std::optional<std::string> readSnapshotName(const Field& name) {
  if (!name) return std::nullopt;
  const std::string_view plain = control::plainReference(name.anyText());
  if (!control::isSnapshotName(plain) || control::plainReference(plain) != plain) {
    name.refuse(
        fmt::format("must be 1 to {} letters, digits, '.', '_' and '-', with an optional "
                    ":tag, and no snapshot's id",
                    control::kMaxSnapshotNameBytes));
  }
  return std::string(plain);
}

int64_t readForkCount(const Field& count) {
  return count ? count.integer(1, control::kMaxForkCount) : 1;
}

}  // namespace sandlot::api::snapshots
