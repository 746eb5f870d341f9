#include "control/fleet/member.h"

#include <algorithm>

#include "base/bell.h"
#include "base/defer.h"
#include "base/ids.h"
#include "base/log.h"
#include "control/fleet/drain.h"
#include "control/fleet/holdings.h"
#include "control/fleet/moves.h"
#include "control/lifecycle/runner.h"
#include "control/sessions/sessions.h"
#include "store/placements.h"

namespace sandlot::control {
namespace {

constexpr int kNodeFileFormat = 1;
constexpr int kRenewalsPerLease = 5;
// A changed report is sent no more often than this. Pools fill unannounced, so it is also compared
// once a second.
constexpr Duration kLeastReportGap = 100ms;
constexpr Duration kLongestReportGap = 1s;
constexpr Duration kStopRetry = 5s;
constexpr Duration kStopPatience = 15min;
constexpr Duration kKeepLostNodes = 7 * 24h;

// It blocks.
std::string loadNodeId(const fs::path& dataDir) {
  const fs::path path = dataDir / "node.json";
  if (const auto stored = readDocument(path, kNodeFileFormat)) return getText(*stored, "id");
  std::string id = newId("node_");
  writeDocument(path, kNodeFileFormat, {{"id", id}});
  return id;
}

class FleetMember final : public Member {
 public:
  FleetMember(store::Database& database, Fleet& fleet, node::Node& node, Sandboxes& sandboxes,
              Sessions& sessions, const MemberOptions& options, const std::string& id)
      : database_(database),
        fleet_(fleet),
        node_(node),
        sandboxes_(sandboxes),
        runner_(sandboxes.runner()),
        lease_(options.lease),
        self_{.id = id, .name = options.name, .report = node.report()},
        moves_(database, fleet, node, runner_, self_),
        holdings_(database, node, runner_, id),
        drain_(runner_, moves_, self_) {
    runner_.joinFleet(moves_);
    moves_.noteChange = [this] { ringAll(); };
    moves_.noteDoubt = [this] { reviewSoon(); };
    moves_.noteGone = [&sessions](const store::Sandbox& sandbox) { sessions.drain(sandbox); };
  }

  const std::string& id() const override { return self_.id; }

  Task<> takeUp() override {
    co_await sandboxes_.recover();
    co_await holdings_.discardStrays();
    database_.listen(self_.id, [this](const std::string& payload) { spawn(hear(payload)); });
    co_await holdings_.reviewAll();
  }

  Task<> join(std::string url) override {
    self_.url = std::move(url);
    co_await renew(lease_);
    hasJoined_ = true;
    fleet_.onChanged([this] {
      mustRenew_ = true;
      ringAll();
      sweepBell_.ring();
    });
    spawn(keepLease());
    spawn(sweepNowAndThen());
    spawn(drain_.run());
  }

  Task<bool> holds(std::string sandboxId, int64_t epoch) override {
    auto entry = runner_.find(sandboxId);
    // One that has only just arrived is not yet on its way back to running.
    if (!entry || entry->record.placement.epoch < epoch || entry->record.stateBeforeShutdown) {
      Defer doubt([this] { reviewSoon(); });
      co_await holdings_.claim();
      doubt.dismiss();
      if (!runner_.find(sandboxId)) co_await holdings_.review(sandboxId);
      entry = runner_.find(sandboxId);
    }
    while (entry && entry->isLeaving) co_await entry->changed.wait();
    co_return entry && !entry->isGone && entry->record.placement.epoch >= epoch;
  }

  Task<> leave(bool keepRunning) override {
    isStopping_ = true;
    self_.report.isStopping = true;
    if (hasJoined_) co_await attempt(renew(lease_));
    Task<> ending = keepRunning ? sandboxes_.shutDown(true) : putAllAway();
    const auto failure = co_await attempt(std::move(ending));
    hasLeft_ = true;
    if (hasJoined_ && !keepRunning) co_await attempt(renew(Duration()));
    if (failure) throw Error(*failure);
  }

 private:
  // A pod's VMs end with it, so an outage is waited out.
  Task<> putAllAway() {
    const Deadline giveUpAt = after(kStopPatience);
    while (true) {
      if (hasJoined_) co_await drain_.moveAllOut();
      auto failure = co_await attempt(sandboxes_.shutDown(false));
      if (!failure) failure = co_await attempt(drain_.stowAll());
      if (!failure) co_return;
      if (failure->code() != Code::ServiceUnavailable || after(0s) >= giveUpAt)
        throw Error(*failure);
      log::warning("the node cannot stop yet: {}", failure->what());
      co_await sleepFor(kStopRetry);
    }
  }

  void ringAll() {
    reportBell_.ring();
    drain_.wake();
  }

  Task<> hear(std::string payload) {
    if (isStopping_ && payload == store::kNewWork) co_return;
    Task<> task = payload == store::kNewWork ? holdings_.claim() : holdings_.review(payload);
    const auto failure = co_await attempt(std::move(task));
    if (failure) reviewSoon();
  }

  store::NodeReport report() {
    store::NodeReport current = node_.report();
    current.isStopping = isStopping_;
    return current;
  }

  Task<> renew(Duration lease) {
    store::Node sent = self_;
    sent.report = report();
    const Deadline began = Deadline::clock::now();
    const bool wasLost = began >= leasedUntil_;
    const bool isNews = wasLost || isStopping_;
    self_ = co_await database_.write([&](store::Transaction& transaction) {
      if (isNews) transaction.announce(store::kNodesChannel, sent.id);
      return store::renewNode(transaction, sent, lease);
    });
    self_.report.isStopping = isStopping_;
    leasedUntil_ = began + lease;
    if (!wasLost) co_return;
    leasedSince_ = began;
    reviewSoon();
  }

  Task<> keepLease() {
    bool isFailing = false;
    while (!hasLeft_) {
      const bool isDue = after(lease_ - lease_ / kRenewalsPerLease) >= leasedUntil_;
      if (std::exchange(mustRenew_, false) || isDue || report() != self_.report) {
        const store::NodeMode before = self_.mode;
        const auto failure = co_await attempt(renew(lease_));
        if (failure && !isFailing) log::warning("the lease cannot be renewed: {}", failure->what());
        if (!failure && isFailing) log::info("the lease has been renewed");
        // A commit whose answer was lost may have left an operation that no queue has.
        if (!failure && isFailing) reviewSoon();
        isFailing = failure.has_value();
        if (self_.mode != before) {
          log::info("this node is now {}", store::kNodeModeNames[self_.mode]);
          drain_.wake();
        }
        co_await sleepFor(isFailing ? kLongestReportGap : kLeastReportGap);
      }
      co_await reportBell_.wait(after(std::min(kLongestReportGap, lease_ / kRenewalsPerLease)));
    }
  }

  void reviewSoon() {
    mustReview_ = true;
    sweepBell_.ring();
  }

  Task<> sweepNowAndThen() {
    while (!isStopping_) {
      const auto failure = co_await attempt(sweep());
      if (failure) log::debug("the fleet's sandboxes were not looked over: {}", failure->what());
      mustReview_ |= failure.has_value();
      co_await sweepBell_.wait(after(lease_ / kRenewalsPerLease));
    }
  }

  // Catches up on what no announcement has brought, and finds homes for what no node looks after.
  Task<> sweep() {
    if (std::exchange(mustReview_, false)) co_await holdings_.reviewAll();
    co_await holdings_.claim();
    const auto nodes = co_await fleet_.nodes();
    for (const auto& entry : runner_.entries()) {
      if (!entry->record.stateBeforeShutdown || !entry->queue.empty() || entry->isLeaving ||
          entry->isGone || isStopping_)
        continue;
      const Demand demand = demandToRun(entry->record);
      if (fits(node_.report(), demand) || bestNode(*nodes, demand))
        co_await runner_.bringBack(entry);
    }
    const auto first = std::ranges::find_if(*nodes, &store::Node::takesSandboxes);
    // One node is enough for this. Two at once would do no harm.
    if (first == nodes->end() || first->id != self_.id) co_return;
    co_await fleet_.rehomeAll("");
    // After an outage of the database all leases have run out, and that says nothing of the nodes.
    const bool isSteady = Deadline::clock::now() >= leasedSince_ + lease_;
    bool anyIsLongLost = false;
    for (const store::Node& other : *nodes) {
      if (other.isLost && (isSteady || other.report.isStopping))
        co_await fleet_.rehomeAll(other.id);
      anyIsLongLost |= other.leaseUntil + kKeepLostNodes < now();
    }
    if (!anyIsLongLost) co_return;
    co_await database_.write(
        [](store::Transaction& transaction) { store::purgeNodes(transaction, kKeepLostNodes); });
  }

  store::Database& database_;
  Fleet& fleet_;
  node::Node& node_;
  Sandboxes& sandboxes_;
  Runner& runner_;
  Duration lease_;
  store::Node self_;  // As the database last had it.
  Moves moves_;
  Holdings holdings_;
  Drain drain_;

  Deadline leasedSince_;
  Deadline leasedUntil_;
  Bell reportBell_;
  Bell sweepBell_;
  bool hasJoined_ = false;
  bool mustRenew_ = false;
  bool mustReview_ = false;
  bool isStopping_ = false;
  bool hasLeft_ = false;
};

}  // namespace

Task<std::unique_ptr<Member>> Member::open(store::Database& database, Fleet& fleet,
                                           node::Node& node, Sandboxes& sandboxes,
                                           Sessions& sessions, MemberOptions options) {
  const std::string id = co_await offload([&] { return loadNodeId(options.dataDir); });
  co_return std::make_unique<FleetMember>(database, fleet, node, sandboxes, sessions, options, id);
}

}  // namespace sandlot::control
