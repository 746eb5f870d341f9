#include "control/sandboxes.h"

#include <fmt/format.h>

#include "base/ids.h"
#include "base/text.h"
#include "control/fleet/remote_sandboxes.h"
#include "control/lifecycle/runner.h"

namespace sandlot::control {
namespace {

using store::Action;
using store::State;

constexpr Duration kHistory = 7 * 24h;
constexpr size_t kQueueLimit = 1000;

}  // namespace

Sandboxes::Sandboxes(store::Database& database, node::Node& node, Templates& templates,
                     NetworkPolicies& policies)
    : database_(database),
      node_(node),
      templates_(templates),
      runner_(std::make_unique<Runner>(database, node, templates, policies)) {}

Sandboxes::~Sandboxes() = default;

void Sandboxes::joinFleet(Fleet& fleet) {
  remote_ = std::make_unique<RemoteSandboxes>(database_, fleet, templates_);
}

Task<> Sandboxes::recover() { return runner_->recover(); }

Task<> Sandboxes::shutDown(bool keepRunning) {
  shuttingDown_ = true;
  co_await runner_->awaitAccepts();
  co_await runner_->snapshots().close();
  std::vector<Task<>> suspensions;
  for (const auto& entry : runner_->entries()) {
    if (!keepRunning) suspensions.push_back(suspendForShutdown(entry));
  }
  co_await allOf(std::move(suspensions));
  for (const auto& entry : runner_->entries()) {
    while (!entry->queue.empty()) co_await entry->changed.wait();
  }
}

Task<> Sandboxes::suspendForShutdown(std::shared_ptr<Entry> entry) {
  while (!entry->queue.empty()) co_await entry->changed.wait();
  store::Sandbox& record = entry->record;
  if (!node::isResident(record.state)) co_return;
  record.stateBeforeShutdown = record.state;
  json::object arguments;
  arguments[kBecauseShuttingDown] = true;
  const auto failure = co_await attempt(runner_->carryOut(entry, Action::Suspend, arguments));
  if (failure && node::isResident(record.state)) {
    throw Error(failure->code(), fmt::format("{} is left running, for the next start to adopt: {}",
                                             record.id, failure->what()));
  }
}

Task<> Sandboxes::purgeExpired() {
  co_await database_.write(
      [](store::Transaction& transaction) {
        store::deleteExpiredKeys(transaction);
        store::purgeOperations(transaction, now() - kHistory);
        store::purgeDeletedSandboxes(transaction, now() - kHistory);
      },
      Durability::Crash);
}

Task<store::Operation> Sandboxes::create(Caller caller, NewSandbox request,
                                         store::IdempotencyKey key) {
  refuseIfShuttingDown();
  const auto entry = std::make_shared<Entry>();
  const Time time = now();
  entry->record = {.id = request.id.empty() ? newId("sbx_") : request.id,
                   .organizationId = caller.organizationId,
                   .name = request.name,
                   .templateReference = request.templateReference,
                   .templateName = canonicalTemplateName(request.templateReference),
                   .requested = request.resources,
                   .environment = std::move(request.environment),
                   .metadata = std::move(request.metadata),
                   .inbound = std::move(request.inbound),
                   .allowsInternet = request.allowsInternet,
                   .network = std::move(request.network),
                   .expiry = request.expiry,
                   .autoLifecycle = std::move(request.autoLifecycle),
                   .accessedAt = time,
                   .commandedAt = time,
                   .createdAt = time,
                   .startedAt = time,
                   .updatedAt = time};
  if (remote_) co_return co_await remote_->create(entry->record, key);
  co_return co_await runner_->accept(entry, Action::Create, json::object(), key);
}

Task<store::Operation> Sandboxes::orFirstUnder(Caller caller, store::IdempotencyKey key,
                                               Task<store::Operation> acceptance) {
  std::optional<Error> refusal;
  try {
    co_return co_await std::move(acceptance);
  } catch (const Error& error) {
    if (key.key.empty() || error.code() == Code::ServiceUnavailable) throw;
    refusal = error;
  }
  const auto first = co_await database_.read([&](store::Transaction& transaction) {
    const auto id = store::findKeyResult(transaction, caller.organizationId, key);
    return id ? store::findOperation(transaction, *id) : std::nullopt;
  });
  if (!first) throw Error(*refusal);
  co_return *first;
}

Task<store::Operation> Sandboxes::recoverLost(Caller caller, std::string id,
                                              store::IdempotencyKey key) {
  if (remote_) co_return co_await remote_->recover(caller, id, key);
  co_await require(caller, id);
  throw Error(Code::Conflict,
              "only a fleet has sandboxes whose node is lost; `start` runs one that has failed");
}

Task<store::Operation> Sandboxes::submit(Caller caller, std::string id, Action action,
                                         store::IdempotencyKey key) {
  return submit(std::move(caller), std::move(id), action, json::object(), std::move(key));
}

Task<store::Operation> Sandboxes::update(Caller caller, std::string id, json::object changes,
                                         store::IdempotencyKey key) {
  return submit(std::move(caller), std::move(id), Action::Update, std::move(changes),
                std::move(key));
}

Task<store::Operation> Sandboxes::submit(Caller caller, std::string id, Action action,
                                         json::object arguments, store::IdempotencyKey key) {
  refuseIfShuttingDown();
  auto entry = find(caller, id);
  if (!entry && remote_) co_return co_await remote_->submit(caller, id, action, arguments, key);
  if (!entry) {
    // The key may be that of an operation from before the sandbox was deleted.
    entry = std::make_shared<Entry>();
    entry->record = {.id = id, .organizationId = caller.organizationId, .state = State::Deleted};
  }
  if (entry->queue.size() >= kQueueLimit) {
    throw Error(
        Code::RateLimited,
        fmt::format("{} operations are waiting on this sandbox; let them end", kQueueLimit));
  }
  co_return co_await runner_->accept(entry, action, std::move(arguments), key);
}

Task<store::Operation> Sandboxes::operation(Caller caller, std::string id, Deadline deadline) {
  return operationAfter(std::move(caller), std::move(id), SIZE_MAX, deadline);
}

Task<store::Operation> Sandboxes::operationAfter(Caller caller, std::string id, size_t seen,
                                                 Deadline deadline) {
  auto live = runner_->findLive(id);
  std::optional<store::Operation> stored;
  if (!live) {
    stored = co_await database_.read(
        [&](store::Transaction& transaction) { return store::findOperation(transaction, id); });
    live = runner_->findLive(id);
  }
  const store::Operation* record = live ? &live->record : stored ? &*stored : nullptr;
  if (record == nullptr || record->organizationId != caller.organizationId) {
    throw Error(Code::NotFound, fmt::format("there is no operation {}", quote(id)));
  }
  while (!record->ended() && record->events.size() <= seen && Deadline::clock::now() < deadline) {
    if (live && !live->isGone) {
      co_await live->changed.wait(deadline);
    } else if (remote_) {
      co_return co_await remote_->follow(id, seen, deadline);
    } else {
      break;
    }
  }
  co_return *record;
}

std::shared_ptr<Entry> Sandboxes::find(const Caller& caller, const std::string& id) const {
  auto entry = runner_->find(id);
  return entry && entry->record.organizationId == caller.organizationId ? entry : nullptr;
}

Task<std::shared_ptr<Entry>> Sandboxes::require(const Caller& caller, const std::string& id) {
  const auto entry = find(caller, id);
  while (entry && entry->isLeaving) co_await entry->changed.wait();
  if (entry && !entry->isGone) co_return entry;
  if (!remote_) throw noSuchSandbox(id);
  const store::Sandbox record = co_await remote_->get(caller, id);
  throw record.reason == kNodeLost ? nodeLost(id) : store::movedAway(id);
}

void Sandboxes::refuseIfShuttingDown() const {
  if (shuttingDown_) {
    throw Error(Code::ServiceUnavailable, "the server is shutting down; try again once it is back");
  }
}

}  // namespace sandlot::control
