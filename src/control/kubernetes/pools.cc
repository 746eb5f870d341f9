#include <fmt/format.h>

#include "control/kubernetes/backoff.h"
#include "control/kubernetes/reconcilers.h"
#include "control/warm_pools.h"

namespace sandlot::control::kubernetes {
namespace {

// Nodes' reports come with no event.
constexpr Duration kPoolStatusInterval = 1s;

// Older ones sort first, so a new resource never takes a pool from one that has it.
std::string poolKeyOf(const json::value& resource) {
  return textAt(resource, "/metadata/creationTimestamp") + "/" + textAt(resource, "/metadata/name");
}

// The CRD's schema has checked the spec.
store::WarmPool poolOf(const json::value& resource, const std::string& organizationId) {
  const auto optional = [&](std::string_view pointer) -> std::optional<int64_t> {
    if (valueAt(resource, pointer).is_null()) return std::nullopt;
    return numberAt(resource, pointer);
  };
  const std::optional<int64_t> fixed = optional("/spec/ready");
  const int64_t least = fixed.value_or(numberAt(resource, "/spec/minReady"));
  return {.id = poolKeyOf(resource),
          .organizationId = organizationId,
          .templateName = textAt(resource, "/spec/template"),
          .vcpus = optional("/spec/resources/vcpu"),
          .memoryMib = optional("/spec/resources/memoryMiB"),
          .diskMib = optional("/spec/resources/diskMiB"),
          .least = least,
          .most = fixed.value_or(std::max(least, numberAt(resource, "/spec/maxReady"))),
          .followsDemand = !fixed};
}

int64_t targetOf(const WarmPoolView& view) { return std::max(view.pool.least, view.status.target); }

Readiness readinessOf(const WarmPoolView& view) {
  const store::PoolReport& status = view.status;
  if (status.releaseDigest.empty()) return {false, "TemplateUnavailable", status.problem};
  if (!status.problem.empty()) return {false, "CannotFill", status.problem};
  const bool isFull = status.ready >= targetOf(view);
  return {isFull, isFull ? "Filled" : "Filling",
          fmt::format("{} of {} VMs are ready", status.ready, targetOf(view))};
}

class PoolReconciler {
 public:
  PoolReconciler(const Term& term, WarmPools& pools, std::string organizationId)
      : term_(term),
        pools_(pools),
        organizationId_(std::move(organizationId)),
        mirror_(Mirror::open(term.server, term.resources + "/warmpools", term.stop)) {}

  Task<> run() {
    Backoff backoff("reconcile the WarmPool resources");
    for (Deadline next = kNever;;) {
      const bool isLeading = co_await mirror_->next(next);
      if (!isLeading) co_return;
      const auto failure = co_await attempt(reconcile());
      if (failure) co_await backoff.waitAfter(*failure, term_.stop);
      if (!failure) backoff.reset();
      next = failure || !mirror_->objects().empty() ? after(kPoolStatusInterval) : kNever;
    }
  }

 private:
  Task<> reconcile() {
    Mirror::Objects resources;
    for (const auto& [name, resource] : mirror_->objects()) {
      resources[poolKeyOf(resource)] = resource;
    }
    co_await declare(resources);
    const std::vector<WarmPoolView> views = co_await pools_.list();
    std::map<std::string, const WarmPoolView*> inForce;
    for (const WarmPoolView& view : views) {
      if (view.source == PoolSource::Kubernetes) inForce[view.key] = &view;
    }
    std::optional<Error> firstFailure;
    for (const auto& [key, resource] : resources) {
      const auto failure = co_await attempt(report(resource, inForce[key]));
      // The mirror is about to hear of what has changed or gone.
      if (!failure || failure->code() == Code::Conflict || failure->code() == Code::NotFound) {
        continue;
      }
      if (!firstFailure) firstFailure = failure;
    }
    if (firstFailure) throw Error(*firstFailure);
  }

  // The whole set replaces what is stored, which also ends pools whose resources went unseen.
  Task<> declare(const Mirror::Objects& resources) {
    Mirror::Objects specs;
    std::vector<store::WarmPool> wanted;
    for (const auto& [key, resource] : resources) {
      if (wanted.size() == kMaxPools) break;
      specs[key] = valueAt(resource, "/spec");
      wanted.push_back(poolOf(resource, organizationId_));
    }
    if (specs == declared_) co_return;
    declared_.reset();
    co_await pools_.declareFromKubernetes(std::move(wanted));
    declared_ = std::move(specs);
  }

  Task<> report(const json::value& resource, const WarmPoolView* view) {
    if (view != nullptr) {
      const json::object status{{"poolId", view->pool.id},
                                {"target", targetOf(*view)},
                                {"ready", view->status.ready},
                                {"warming", view->status.warming}};
      return writeStatus(term_, mirror_->path(), resource, status, readinessOf(*view));
    }
    Readiness readiness{false, "Duplicate",
                        "an older WarmPool has the same template and shape; change that one"};
    if (!declared_->contains(poolKeyOf(resource))) {
      readiness = {false, "TooMany", fmt::format("only the oldest {} WarmPools count", kMaxPools)};
    }
    return writeStatus(term_, mirror_->path(), resource, {}, readiness);
  }

  const Term& term_;
  WarmPools& pools_;
  std::string organizationId_;
  std::shared_ptr<Mirror> mirror_;
  std::optional<Mirror::Objects> declared_;  // The specs that are stored, by key.
};

}  // namespace

Task<> reconcilePools(Term term, WarmPools& pools, std::string organizationId) {
  PoolReconciler reconciler(term, pools, std::move(organizationId));
  co_await reconciler.run();
}

}  // namespace sandlot::control::kubernetes
