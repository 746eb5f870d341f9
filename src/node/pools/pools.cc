#include "node/pools/pools.h"

#include <csignal>

#include "base/defer.h"
#include "base/ids.h"
#include "base/log.h"
#include "node/leftovers.h"
#include "node/sandbox.h"

namespace sandlot::node {
namespace {

using Clock = Deadline::clock;

// A refill waits a tick after a create, which leaves the CPU to that sandbox's first command.
constexpr Duration kTick = 1s;
constexpr Duration kDemandWindow = 1min;
constexpr Duration kRetryAfterFailure = 30s;

bool serves(const PoolTarget& target, const image::Release& release, const vmm::Shape& shape) {
  return target.release.digest == release.digest && target.shape == shape;
}

Task<> warm(Sandbox& sandbox, image::Release release) {
  co_await sandbox.perform(Step::Create);
  const auto guest = sandbox.guest();
  if (!guest) throw Error(Code::Internal, sandbox.status().message);
  const link::Agent agent = guest->agent(kStartPatience);
  co_await warmUp(agent);
  // A rehearsal of the change of identity that its first user will wait for.
  const SandboxSpec nobody{.id = "pooled", .release = std::move(release)};
  co_await agent.identify(identityOf(nobody));
}

Task<> notifyAtEnd(std::shared_ptr<Guest> guest, std::shared_ptr<Signal> signal) {
  co_await guest->awaitEnding();
  signal->notify();
}

}  // namespace

struct Pools::Slot {
  enum class Phase { Warming, Ready, Taken, Dropped };

  std::shared_ptr<Sandbox> sandbox;
  Capacity::Reservation reservation;
  Phase phase = Phase::Warming;
  std::shared_ptr<Signal> changed = std::make_shared<Signal>();

  bool isReady() const {
    return phase == Phase::Ready && sandbox->guest() && !sandbox->guest()->hasEnded();
  }
};

struct Pools::Pool {
  PoolTarget target;
  std::deque<std::shared_ptr<Slot>> slots;  // Warming or ready, oldest first.
  std::deque<Deadline> demand;              // The latest creates.
  Deadline nextRefill;
  store::PoolReport tally;
  bool removed = false;
  Signal changed;

  size_t wanted() const {
    return removed ? 0 : std::clamp(demand.size(), target.least, target.most);
  }

  size_t count(Slot::Phase phase) const { return std::ranges::count(slots, phase, &Slot::phase); }

  void release(const std::shared_ptr<Slot>& slot, Slot::Phase phase) {
    slot->phase = phase;
    slot->changed->notify();
    std::erase(slots, slot);
    changed.notify();
  }

  // Its room is free at once, and its VM is killed so that its memory soon is too.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): it leaves `slots`.
  void drop(std::shared_ptr<Slot> slot) {
    if (const auto& guest = slot->sandbox->guest()) guest->machine().process()->signal(SIGKILL);
    slot->reservation.reset();
    release(slot, Slot::Phase::Dropped);
  }

  void trim() {
    while (slots.size() > wanted()) drop(slots.back());
  }

  void noteCreate() {
    demand.push_back(Clock::now());
    if (demand.size() > target.most) demand.pop_front();
    // Steady creates must not put the refill off for ever.
    if (nextRefill <= Clock::now()) nextRefill = after(kTick);
    changed.notify();
  }
};

Pools::Pools(Host& host, fs::path folder) : host_(&host), folder_(std::move(folder)) {
  const auto wakeAll = [this] {
    for (const auto& [id, pool] : pools_) pool->changed.notify();
  };
  host_->capacity.lendTo({[this](int64_t mib) { giveBack(mib); }, wakeAll});
}

Pools::~Pools() {
  if (host_ != nullptr) host_->capacity.lendTo({});
}

Task<> Pools::sweep() {
  co_await sweepLeftovers(folder_);
  co_await offload([&] {
    for (const auto& link : fs::directory_iterator(folder_)) {
      if (link.is_symlink()) formerPaths_[fs::read_symlink(link).filename()] = link.path();
    }
  });
}

Task<> Pools::removeFormerPath(std::string sandboxId) {
  const auto link = formerPaths_.extract(sandboxId);
  if (link) co_await offload([&] { removeQuietly(link.mapped()); });
}

Task<> Pools::close() {
  setTargets({});
  closed_ = true;
  while (keeping_ > 0) co_await changed_.wait();
}

void Pools::setTargets(std::vector<PoolTarget> targets) {
  if (closed_) return;
  auto earlier = std::exchange(pools_, {});
  for (PoolTarget& target : targets) {
    auto& pool = pools_[target.id];
    const auto found = earlier.find(target.id);
    if (found != earlier.end() && serves(found->second->target, target.release, target.shape)) {
      pool = earlier.extract(found).mapped();
      pool->target = std::move(target);
      pool->trim();
      pool->changed.notify();
    } else {
      pool = std::make_shared<Pool>();
      pool->target = std::move(target);
      spawn(tend(pool));
    }
  }
  for (const auto& [id, pool] : earlier) {
    pool->removed = true;
    pool->changed.notify();
    pool->trim();
  }
}

store::PoolReport Pools::status(const std::string& id) const {
  const auto found = pools_.find(id);
  if (found == pools_.end()) return {};
  const Pool& pool = *found->second;
  store::PoolReport status = pool.tally;
  status.id = id;
  status.releaseDigest = pool.target.release.digest;
  status.shape = pool.target.shape;
  status.target = static_cast<int64_t>(pool.wanted());
  status.warming = static_cast<int64_t>(pool.count(Slot::Phase::Warming));
  status.ready = static_cast<int64_t>(pool.count(Slot::Phase::Ready));
  return status;
}

std::vector<store::PoolReport> Pools::report() const {
  std::vector<store::PoolReport> reports;
  for (const auto& [id, pool] : pools_) reports.push_back(status(id));
  return reports;
}

int64_t Pools::heldMib() const {
  int64_t held = 0;
  for (const auto& [id, pool] : pools_) {
    held += std::ssize(pool->slots) * pool->target.shape.memoryMib;
  }
  return held;
}

Task<std::shared_ptr<Sandbox>> Pools::take(SandboxSpec spec, fs::path folder) {
  std::shared_ptr<Slot> slot;
  for (const auto& [id, pool] : pools_) {
    if (slot || !serves(pool->target, spec.release, spec.shape)) continue;
    pool->noteCreate();
    const auto ready = std::ranges::find_if(pool->slots, &Slot::isReady);
    ++(ready == pool->slots.end() ? pool->tally.missed : pool->tally.claimed);
    if (ready == pool->slots.end()) continue;
    slot = *ready;
    pool->release(slot, Slot::Phase::Taken);
  }
  if (!slot) co_return nullptr;
  const auto reservation = std::exchange(slot->reservation, nullptr);
  const auto failure = co_await attempt(slot->sandbox->leavePool(spec, folder, reservation));
  if (!failure) co_return slot->sandbox;
  log::warning("{}: a pooled VM failed, so another is started: {}", spec.id, failure->what());
  co_await slot->sandbox->perform(Step::Delete);
  co_return nullptr;
}

Task<> Pools::tend(std::shared_ptr<Pool> pool) {
  while (!pool->removed) {
    auto& demand = pool->demand;
    while (!demand.empty() && demand.front() + kDemandWindow <= Clock::now()) demand.pop_front();
    const size_t wanted = pool->wanted();
    pool->trim();
    if (pool->nextRefill <= Clock::now()) refill(pool, wanted);

    Deadline next = demand.empty() ? kNever : demand.front() + kDemandWindow;
    if (pool->slots.size() < wanted && pool->nextRefill > Clock::now()) {
      next = std::min(next, pool->nextRefill);
    }
    co_await pool->changed.wait(next);
  }
}

void Pools::refill(const std::shared_ptr<Pool>& pool, size_t wanted) {
  const PoolTarget& target = pool->target;
  for (size_t begun = 0; begun < target.refillPerTick && pool->slots.size() < wanted &&
                         pool->count(Slot::Phase::Warming) < target.mostWarming;
       ++begun) {
    if (!host_->capacity.hasRoomFor(target.shape)) {
      pool->tally.problem = "the host has no room for more VMs of this shape";
      return;
    }
    const auto slot = pool->slots.emplace_back(std::make_shared<Slot>());
    const SandboxSpec spec{.release = target.release, .shape = target.shape};
    slot->reservation = host_->capacity.count(target.shape);
    slot->sandbox = std::make_shared<Sandbox>(*host_, spec, folder_ / newId("pooled_"));
    pool->nextRefill = after(kTick);
    ++keeping_;
    spawn(keep(pool, slot));
  }
}

// A pooled VM's life, until it is taken or ended.
Task<> Pools::keep(std::shared_ptr<Pool> pool, std::shared_ptr<Slot> slot) {
  const Defer done([this] {
    --keeping_;
    changed_.notify();
  });
  auto failure = co_await attempt(warm(*slot->sandbox, pool->target.release));
  if (!failure && slot->phase == Slot::Phase::Warming) {
    slot->phase = Slot::Phase::Ready;
    pool->tally.problem.clear();
    pool->changed.notify();
    if (slot->isReady()) spawn(notifyAtEnd(slot->sandbox->guest(), slot->changed));
    while (slot->isReady()) co_await slot->changed->wait();
  }
  if (slot->phase == Slot::Phase::Taken) co_return;
  if (slot->phase != Slot::Phase::Dropped) {
    if (failure) {
      log::warning("the pool of {} cannot fill: {}", pool->target.release.name, failure->what());
      pool->tally.problem = failure->what();
      pool->nextRefill = after(kRetryAfterFailure);
    }
    pool->drop(slot);
  }
  co_await slot->sandbox->perform(Step::Delete);
}

void Pools::giveBack(int64_t mib) {
  if (heldMib() < mib) return;
  for (const auto& [id, pool] : pools_) {
    for (; mib > 0 && !pool->slots.empty(); mib -= pool->target.shape.memoryMib) {
      pool->drop(pool->slots.back());
    }
  }
}

}  // namespace sandlot::node
