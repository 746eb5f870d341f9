#include "control/sandboxes.h"

#include <fmt/format.h>

#include "base/ids.h"
#include "base/text.h"
#include "control/fleet/remote_sandboxes.h"
#include "control/lifecycle/access.h"
#include "control/lifecycle/deadlines.h"
#include "control/lifecycle/runner.h"

namespace sandlot::control {
namespace {

using store::Action;
using store::State;

constexpr Duration kHistory = 7 * 24h;
constexpr size_t kQueueLimit = 1000;

// Until its create is on record as done, a crash would start it afresh, so nobody may use it.
bool isBeingCreated(const Entry& entry) {
  if (entry.queue.empty()) return false;
  const store::Operation& first = entry.queue.front()->record;
  return first.action == Action::Create && !first.ended();
}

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

Task<store::Sandbox> Sandboxes::get(Caller caller, std::string id) {
  const auto entry = find(caller, id);
  if (!entry && !remote_) throw noSuchSandbox(id);
  if (!entry) co_return co_await remote_->get(caller, id);
  entry->noteOngoingUse();
  store::Sandbox record = entry->record;
  if (remote_) showMove(record);
  co_return record;
}

Task<std::vector<store::Sandbox>> Sandboxes::list(Caller caller, store::SandboxFilter filter,
                                                  std::string after, size_t limit) {
  if (filter.templateName) filter.templateName = canonicalTemplateName(*filter.templateName);
  auto page = co_await database_.read([&](store::Transaction& transaction) {
    return store::listSandboxes(transaction, caller.organizationId, filter, after, limit);
  });
  co_return co_await withNews(std::move(page));
}

Task<std::vector<store::Sandbox>> Sandboxes::listByStart(Caller caller, store::SandboxFilter filter,
                                                         store::StartOrder order) {
  if (filter.templateName) filter.templateName = canonicalTemplateName(*filter.templateName);
  auto page = co_await database_.read([&](store::Transaction& transaction) {
    return store::listSandboxes(transaction, caller.organizationId, filter, order);
  });
  co_return co_await withNews(std::move(page));
}

Task<std::vector<store::Sandbox>> Sandboxes::withNews(std::vector<store::Sandbox> page) {
  for (store::Sandbox& record : page) {
    // Accesses move deadlines without being saved.
    const auto entry = runner_->find(record.id);
    if (entry && entry->record.state == record.state) record.expiresAt = entry->record.expiresAt;
  }
  if (remote_) co_await remote_->markLost(page);
  co_return page;
}

Task<std::vector<store::Operation>> Sandboxes::history(Caller caller, std::string id, Time since,
                                                       size_t limit) {
  co_await get(caller, id);
  co_return co_await database_.read([&](store::Transaction& transaction) {
    return store::endedOperations(transaction, id, since, limit);
  });
}

Task<store::Sandbox> Sandboxes::settled(Caller caller, std::string id) {
  const auto entry = co_await require(caller, id);
  while (!entry->queue.empty()) co_await entry->changed.wait();
  if (entry->isGone) throw store::movedAway(id);
  if (entry->record.state == State::Deleted) throw noSuchSandbox(id);
  co_return entry->record;
}

Task<bool> Sandboxes::keepRunning(Caller caller, std::string id, Duration timeout, bool afresh) {
  const store::Sandbox before = co_await settled(caller, id);
  const auto entry = co_await require(caller, id);
  if (entry->record.state == State::Running && entry->queue.empty()) {
    entry->noteAccess();
    entry->extendDeadline(timeout);
    if (entry->record.expiresAt != before.expiresAt) {
      co_await runner_->save(*entry, Durability::PowerCut);
    }
    co_return false;
  }
  refuseIfShuttingDown();
  const bool dropsMemory = afresh && before.state == State::Suspended;
  if (dropsMemory) {
    json::object condition;
    condition[kIfSuspended] = true;
    co_await runner_->carryOut(entry, Action::Kill, condition);
  }
  const bool boots = dropsMemory || before.state == State::Stopped || before.state == State::Failed;
  const Action action = boots ? Action::Start : Action::Wake;
  json::object arguments;
  arguments[kRunFor] = timeout.count();
  co_await runner_->carryOut(entry, action, arguments);
  co_return true;
}

Task<store::Sandbox> Sandboxes::setTimeout(Caller caller, std::string id, Duration timeout,
                                           store::IdempotencyKey key) {
  const auto entry = co_await require(caller, id);
  store::Sandbox& record = entry->record;
  if (!record.expiry) {
    throw Error(Code::FailedPrecondition,
                "the sandbox has an auto_lifecycle, and so no timeout to set; PATCH that instead");
  }
  if (record.state == State::Failed || record.state == State::Deleting) {
    throw Error(Code::FailedPrecondition,
                fmt::format("the sandbox is {}", store::kStateNames[record.state]));
  }
  const auto repeated = co_await database_.write(
      [&](store::Transaction& transaction) {
        return store::claimKey(transaction, caller.organizationId, key, id);
      },
      Durability::Crash);
  if (repeated) co_return record;
  record.expiry->timeout = timeout;
  record.expiry->isDefault = false;
  record.updatedAt = now();
  if (record.expiresAt) {
    record.expiresAt = now() + timeout;
  } else if (record.expiry->timeoutAfterWake) {
    record.expiry->timeoutAfterWake = timeout;
  }
  runner_->watchDeadline(entry);
  co_await runner_->save(*entry, Durability::PowerCut);
  co_return record;
}

Task<std::string> Sandboxes::console(Caller caller, std::string id) {
  co_await require(caller, id);
  co_return co_await node_.console(id);
}

Task<store::Sandbox> Sandboxes::requireReachable(Caller caller, std::string id, Use use) {
  const auto entry = co_await require(caller, id);
  if (!isHeadedForRunning(*entry) && !wakesFor(*entry, use)) {
    throw notRunning(id, entry->record.state);
  }
  entry->noteAccess(use);
  co_return entry->record;
}

Task<Access> Sandboxes::access(Caller caller, std::string id, Deadline deadline, bool mayWake,
                               Use use) {
  const auto entry = co_await require(caller, id);
  const link::Agent agent(endpointOf(entry, node_, use));
  while (entry->record.state != State::Running || isBeingCreated(*entry)) {
    if (entry->isGone) throw store::movedAway(id);
    if (Deadline::clock::now() >= deadline && entry->record.state != State::Running &&
        isHeadedForRunning(*entry)) {
      throw Error(Code::ServiceUnavailable, fmt::format("the sandbox is still {}; try again",
                                                        store::kStateNames[entry->record.state]));
    }
    if (isHeadedForRunning(*entry)) {
      co_await entry->changed.wait(entry->record.state == State::Running ? kNever : deadline);
    } else if (mayWake && wakesFor(*entry, use)) {
      refuseIfShuttingDown();
      co_await runner_->carryOut(entry, Action::Wake);
    } else {
      throw notRunning(id, entry->record.state);
    }
  }
  co_return Access{agent, entry->record};
}

Task<State> Sandboxes::waitWhile(std::string id, State state, Deadline deadline) {
  const auto entry = runner_->find(id);
  if (!entry) co_return State::Deleted;
  while (entry->record.state == state && !entry->isGone && Deadline::clock::now() < deadline) {
    co_await entry->changed.wait(deadline);
  }
  co_return entry->isGone ? State::Migrating : entry->record.state;
}

const store::Sandbox* Sandboxes::findReachable(const std::string& id) const {
  const auto entry = runner_->find(id);
  return entry && (isHeadedForRunning(*entry) || wakesFor(*entry, Use::Command)) ? &entry->record
                                                                                 : nullptr;
}

std::vector<std::string> Sandboxes::ids() const {
  std::vector<std::string> all;
  for (const auto& entry : runner_->entries()) all.push_back(entry->record.id);
  return all;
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
