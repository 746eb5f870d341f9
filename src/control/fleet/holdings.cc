#include "control/fleet/holdings.h"

#include <algorithm>

#include "base/log.h"
#include "control/lifecycle/runner.h"
#include "store/placements.h"

namespace sandlot::control {

using store::State;
using store::Transaction;

Task<> Holdings::claim() {
  const Deadline asked = Deadline::clock::now();
  const auto lock = co_await changing_.lock();
  if (asked < claimedAt_) co_return;
  const Deadline began = Deadline::clock::now();
  std::vector<store::Sandbox> given;
  std::vector<store::Operation> unfinished;
  co_await database_.write([&](Transaction& transaction) {
    given = store::claimSandboxes(transaction, nodeId_);
    unfinished.clear();
    for (const store::Sandbox& sandbox : given) {
      std::ranges::move(store::unfinishedOperationsOf(transaction, sandbox.id),
                        std::back_inserter(unfinished));
    }
  });
  // It has been away and come back before the news of its going was acted on.
  for (const store::Sandbox& sandbox : given) {
    if (const auto earlier = runner_.find(sandbox.id)) runner_.giveUp(earlier);
  }
  co_await runner_.takeUp(std::move(given), std::move(unfinished));
  claimedAt_ = began;
}

Task<> Holdings::review(std::string sandboxId) {
  co_await square(std::move(sandboxId));
  co_await claim();
}

Task<> Holdings::reviewAll() { return review(""); }

Task<> Holdings::square(std::string sandboxId) {
  const auto lock = co_await changing_.lock();
  // Taken first, so that each of them was on record before the read.
  std::vector<std::shared_ptr<Entry>> held;
  if (sandboxId.empty()) held = runner_.entries();
  if (const auto entry = runner_.find(sandboxId)) held.push_back(entry);

  std::map<std::string, store::Sandbox> stored;
  std::vector<store::Operation> unfinished;
  co_await database_.read([&](Transaction& transaction) {
    if (sandboxId.empty()) {
      for (auto& sandbox : store::sandboxesOn(transaction, nodeId_))
        stored[sandbox.id] = std::move(sandbox);
      unfinished = store::unfinishedOperationsOn(transaction, nodeId_);
    } else if (const auto sandbox = store::findSandbox(transaction, sandboxId);
               sandbox && sandbox->placement.nodeId == nodeId_) {
      if (sandbox->state != State::Deleted) stored[sandboxId] = *sandbox;
      unfinished = store::unfinishedOperationsOf(transaction, sandboxId);
    }
  });

  for (const auto& entry : held) {
    const auto found = stored.find(entry->record.id);
    const bool isStillOurs =
        found != stored.end() && found->second.placement.epoch == entry->record.placement.epoch;
    if (!isStillOurs && entry->record.state != State::Deleted) runner_.giveUp(entry);
    if (isStillOurs) stored.erase(found);
  }
  std::erase_if(unfinished, [&](const store::Operation& operation) {
    const auto found = stored.find(operation.sandboxId);
    return found != stored.end() && !found->second.placement.isClaimed;
  });
  std::vector<store::Sandbox> missing;
  for (auto& [id, sandbox] : stored) {
    if (sandbox.placement.isClaimed && !runner_.find(id)) missing.push_back(std::move(sandbox));
  }
  co_await runner_.takeUp(std::move(missing), std::move(unfinished));
}

Task<> Holdings::discardStrays() {
  const auto lock = co_await changing_.lock();
  const std::vector<std::string> ids = co_await node_.sandboxIds();
  for (const std::string& id : ids) {
    const auto sandbox = co_await database_.read(
        [&](Transaction& transaction) { return store::findSandbox(transaction, id); });
    if (!sandbox) {
      // It may be the database that is the wrong one.
      log::warning("the database knows no {}, so its files here are left alone", id);
    } else if (sandbox->state == State::Deleted || sandbox->placement.nodeId != nodeId_ ||
               !sandbox->placement.isClaimed) {
      co_await node_.discard(id);
    }
  }
}

}  // namespace sandlot::control
