#include "control/fleet/fleet.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "control/fleet/last_save.h"
#include "store/operations.h"
#include "store/placements.h"

namespace sandlot::control {
namespace {

using store::NodeMode;
using store::Transaction;

constexpr Duration kNodesFreshFor = 1s;

store::Node requireNode(Transaction& transaction, const std::string& idOrName) {
  auto found = store::findNode(transaction, idOrName);
  if (found) return std::move(*found);
  throw Error(Code::NotFound, fmt::format("there is no node {}", quote(idOrName)));
}

bool standsAlike(const store::Node& left, const store::Node& right) {
  return left.id == right.id && left.mode == right.mode && left.isLost == right.isLost &&
         left.report.isStopping == right.report.isStopping;
}

}  // namespace

Fleet::Fleet(store::Database& database)
    : database_(database), nodes_(std::make_shared<std::vector<store::Node>>()) {
  database.listen(std::string(store::kNodesChannel), [this](const std::string&) {
    forgetNodes();
    spawn(refreshQuietly());
  });
  database.listen(std::string(store::kOperationsChannel),
                  [this](const std::string& id) { hearOfOperation(id); });
}

Task<std::shared_ptr<const std::vector<store::Node>>> Fleet::nodes() {
  if (Deadline::clock::now() < freshUntil_) co_return nodes_;
  const Deadline asked = Deadline::clock::now();
  const auto lock = co_await reading_.lock();
  if (asked < freshUntil_) co_return nodes_;
  // Those who queued behind a read that failed would each wait as long again.
  if (asked < failedAt_) throw Error(*failure_);
  const uint64_t version = version_;
  std::vector<store::Node> read;
  const auto failure = co_await attempt(
      database_.read([&](Transaction& transaction) { read = store::listNodes(transaction); }));
  if (failure) {
    failure_ = failure;
    failedAt_ = Deadline::clock::now();
    throw Error(*failure);
  }
  const bool hasChanged = !std::ranges::equal(read, *nodes_, standsAlike);
  nodes_ = std::make_shared<std::vector<store::Node>>(std::move(read));
  if (version == version_) freshUntil_ = after(kNodesFreshFor);
  if (hasChanged) {
    for (const auto& listener : listeners_) listener();
  }
  co_return nodes_;
}

void Fleet::forgetNodes() {
  freshUntil_ = Deadline();
  ++version_;
}

Task<> Fleet::refreshQuietly() {
  try {
    co_await nodes();
  } catch (const Error& error) {
    log::debug("the list of nodes was not read: {}", error.what());
  }
}

Task<store::Node> Fleet::node(std::string idOrName) {
  co_return co_await database_.read(
      [&](Transaction& transaction) { return requireNode(transaction, idOrName); });
}

Task<store::Node> Fleet::setMode(std::string idOrName, NodeMode mode, std::string setBy) {
  auto changed = co_await database_.write([&](Transaction& transaction) {
    const store::Node found = requireNode(transaction, idOrName);
    if (found.mode == NodeMode::Terminated && found.isLost) {
      throw Error(Code::Conflict, "the node is terminated; start it again first");
    }
    // Whoever began a drain can still end it.
    if (found.mode != mode) store::setNodeMode(transaction, found.id, mode, setBy);
    return requireNode(transaction, found.id);
  });
  forgetNodes();
  co_return changed;
}

Task<store::Node> Fleet::terminate(std::string idOrName) {
  auto terminated = co_await database_.write([&](Transaction& transaction) {
    const store::Node found = requireNode(transaction, idOrName);
    if (!found.isLost) {
      throw Error(Code::Conflict,
                  "the node still holds its lease, so its VMs may be running; drain it, or turn it "
                  "off and wait until it is lost");
    }
    store::setNodeMode(transaction, found.id, NodeMode::Terminated, "operator");
    returnToLastSaves(transaction, found);
    return requireNode(transaction, found.id);
  });
  forgetNodes();
  co_await rehomeAll("");
  co_return terminated;
}

Task<std::optional<store::Node>> Fleet::place(Demand demand) {
  co_await nodes();
  auto index = bestNode(*nodes_, demand);
  if (!index) {
    // Room may have been freed within the last second.
    forgetNodes();
    co_await nodes();
    index = bestNode(*nodes_, demand);
  }
  if (!index) co_return std::nullopt;
  charge((*nodes_)[*index], demand);
  co_return (*nodes_)[*index];
}

Task<store::Node> Fleet::placeAnyway(Demand demand) {
  auto chosen = co_await place(demand);
  if (chosen) co_return std::move(*chosen);
  auto index = bestNode(*nodes_, {.platform = demand.platform});
  if (!index) index = bestNode(*nodes_, {});
  if (index) co_return (*nodes_)[*index];
  throw Error(Code::ServiceUnavailable,
              "no node takes sandboxes just now; `sandlot admin node list` shows why");
}

Task<store::Node> Fleet::anyNode() {
  const Demand nothing;
  auto chosen = co_await place(nothing);
  if (chosen) co_return std::move(*chosen);
  const auto up = std::ranges::find_if(
      *nodes_, [](const store::Node& each) { return !each.isLost && !each.report.isStopping; });
  if (up != nodes_->end()) co_return *up;
  throw Error(Code::ServiceUnavailable, "no node is up; `sandlot admin node list` shows them");
}

Task<std::optional<Whereabouts>> Fleet::locate(std::string sandboxId) {
  while (true) {
    const auto sandbox = co_await database_.read(
        [&](Transaction& transaction) { return store::findSandbox(transaction, sandboxId); });
    if (!sandbox || sandbox->state == store::State::Deleted) co_return std::nullopt;
    const auto owner = co_await ownerOf(*sandbox);
    const Whereabouts present{owner.value_or(store::Node{.isLost = true}),
                              sandbox->placement.epoch};
    if (!present.node.isLost || !store::isMovable(*sandbox)) co_return present;
    std::optional<store::Node> heir;
    try {
      heir = co_await placeAnyway(demandToHold(*sandbox));
    } catch (const Error&) {
      if (!owner) throw;
    }
    if (!heir) co_return present;
    co_await rehome(*sandbox, heir->id);
  }
}

Task<std::optional<store::Node>> Fleet::ownerOf(const store::Sandbox& sandbox) {
  const std::string& id = sandbox.placement.nodeId;
  if (id.empty()) co_return std::nullopt;
  const auto known = co_await nodes();
  const auto found = std::ranges::find(*known, id, &store::Node::id);
  if (found != known->end() && !found->isLost) co_return *found;
  co_return co_await database_.read(
      [&](Transaction& transaction) { return store::findNode(transaction, id); });
}

// Its owner may have come back and woken it since it was read.
Task<> Fleet::rehome(store::Sandbox sandbox, std::string nodeId) {
  co_await database_.write([&](Transaction& transaction) {
    const auto current = store::findSandbox(transaction, sandbox.id);
    if (current && current->placement.epoch == sandbox.placement.epoch &&
        store::isMovable(*current)) {
      store::moveSandbox(transaction, *current, nodeId);
    }
  });
}

Task<> Fleet::rehomeAll(std::string nodeId) {
  constexpr size_t kPage = 100;
  std::string last;
  while (true) {
    const auto page = co_await database_.read([&](Transaction& transaction) {
      return store::movableSandboxesOn(transaction, nodeId, last, kPage);
    });
    for (const store::Sandbox& sandbox : page) {
      co_await nodes();
      const Demand demand = demandToHold(sandbox);
      const auto index = bestNode(*nodes_, demand);
      if (!index) continue;
      charge((*nodes_)[*index], demand);
      co_await rehome(sandbox, (*nodes_)[*index].id);
    }
    if (page.size() < kPage) co_return;
    last = page.back().id;
  }
}

Task<std::vector<store::Sandbox>> Fleet::sandboxesOn(std::string nodeId, std::string last,
                                                     size_t limit) {
  co_return co_await database_.read([&](Transaction& transaction) {
    return store::sandboxesOn(transaction, nodeId, last, limit);
  });
}

Task<int64_t> Fleet::countSandboxesOn(std::string nodeId) {
  co_return co_await database_.read(
      [&](Transaction& transaction) { return store::countSandboxesOn(transaction, nodeId); });
}

std::shared_ptr<Bell> Fleet::watchOperation(const std::string& id) {
  const auto watch = std::make_shared<Bell>();
  const auto position = watches_.emplace(id, watch.get());
  return {watch.get(), [this, watch, position](Bell*) { watches_.erase(position); }};
}

void Fleet::hearOfOperation(const std::string& id) {
  auto [first, last] = watches_.equal_range(id);
  if (id.empty()) std::tie(first, last) = std::pair(watches_.begin(), watches_.end());
  for (; first != last; ++first) first->second->ring();
}

}  // namespace sandlot::control
