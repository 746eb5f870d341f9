// A fork: one snapshot that no record names, and an ordinary create from it for each child.

#include <algorithm>

#include "base/text.h"
#include "control/lifecycle/runner.h"
#include "control/snapshots/arguments.h"
#include "control/snapshots/steps.h"
#include "node/snapshots/request.h"

namespace sandlot::control {
namespace {

using namespace snapshot_keys;
using store::Action;

json::value succeeded(const std::string& id) { return json::object{{"sandbox_id", id}}; }

json::value failed(const Error& error) {
  json::object result;
  result["error"] =
      json::object{{"code", kCodeNames[error.code()]}, {"message", validUtf8(error.what())}};
  return result;
}

// What happens at its end stays as for the parent, if that had a fixed lifetime too.
void giveLifetime(store::Sandbox& child, Duration lifetime) {
  if (!child.expiry || child.expiry->renewedByAccess) {
    child.expiry = {.action = Action::Delete, .renewedByAccess = false};
  }
  child.expiry->timeout = lifetime;
  child.autoLifecycle.clear();
}

store::Sandbox childOf(const store::Sandbox& parent, const std::string& id,
                       const json::object& arguments) {
  const Time time = now();
  store::Sandbox child{.id = id,
                       .organizationId = parent.organizationId,
                       .templateReference = parent.templateReference,
                       .templateName = parent.templateName,
                       .templateDigest = parent.templateDigest,
                       .requested = parent.requested,
                       .shape = parent.shape,
                       .environment = environmentFor(id, parent.environment),
                       .metadata = parent.metadata,
                       .inbound = parent.inbound,
                       .allowsInternet = parent.allowsInternet,
                       .network = parent.network,
                       .expiry = parent.expiry,
                       .autoLifecycle = parent.autoLifecycle,
                       .accessedAt = time,
                       .commandedAt = time,
                       .createdAt = time,
                       .startedAt = time,
                       .updatedAt = time};
  child.placement = {.nodeId = parent.placement.nodeId, .isClaimed = true};
  child.origin = {.sandboxId = parent.id, .snapshotId = getText(arguments, kId), .isFork = true};
  if (const auto lifetime = getOptional<int64_t>(arguments, kLifetime)) {
    giveLifetime(child, Duration(*lifetime));
  }
  return child;
}

}  // namespace

Task<> SnapshotSteps::fork(Entry& parent, store::Operation& operation) {
  const auto ids = get<std::vector<std::string>>(operation.arguments, kChildren);
  json::array results(ids.size());
  std::vector<Task<>> children;
  // After a crash the snapshot is gone, and a second would give children of two different moments.
  const bool hadBegun = co_await database_.read([&](store::Transaction& transaction) {
    return std::ranges::any_of(
        ids, [&](const auto& id) { return store::findSandbox(transaction, id).has_value(); });
  });
  const node::SnapshotRequest request{.id = getText(operation.arguments, kId),
                                      .durability = Durability::Crash};
  if (!hadBegun) co_await capture(parent, request);
  for (size_t index = 0; index < ids.size(); ++index) {
    children.push_back(
        hadBegun
            ? rejoinChild(ids[index], results[index])
            : startChild(childOf(parent.record, ids[index], operation.arguments), results[index]));
  }
  co_await allOf(std::move(children));
  spawn(node_.removeSnapshot(request.id));
  operation.result[kResults] = std::move(results);
}

Task<> SnapshotSteps::startChild(store::Sandbox record, json::value& result) {
  const auto child = std::make_shared<Entry>();
  child->record = std::move(record);
  const json::object none;
  const auto failure = co_await attempt(runner_.carryOut(child, Action::Create, none));
  result = failure ? failed(*failure) : succeeded(child->record.id);
  // Its id is told to nobody, so nobody else would.
  if (failure && runner_.find(child->record.id)) {
    co_await attempt(runner_.carryOut(child, Action::Delete, none));
  }
}

Task<> SnapshotSteps::rejoinChild(std::string id, json::value& result) {
  const auto child = runner_.find(id);
  while (child && !child->queue.empty()) co_await child->changed.wait();
  const auto first = co_await database_.read([&](store::Transaction& transaction) {
    return store::endedOperations(transaction, id, Time(), 1);
  });
  if (!first.empty() && first.front().state == store::OperationState::Succeeded) {
    result = succeeded(id);
    co_return;
  }
  result = failed(Error(Code::ServiceUnavailable,
                        "the server stopped before this child ran; fork the sandbox again"));
  const json::object none;
  if (child) co_await attempt(runner_.carryOut(child, Action::Delete, none));
}

}  // namespace sandlot::control
