#include "base/log.h"
#include "control/fleet/fleet.h"
#include "control/kubernetes/backoff.h"
#include "control/kubernetes/reconcilers.h"

namespace sandlot::control::kubernetes {
namespace {

using store::NodeMode;

constexpr const char* kSetByKubernetes = "kubernetes";
// For a node that joins, or that an operator undrains, while Kubernetes has it cordoned.
constexpr Duration kCordonRecheck = 2s;

json::value unschedulableOrNot(const json::value& node) {
  return json::value(valueAt(node, "/spec/unschedulable") == true);
}

NodeMode modeWanted(const store::Node& node, const Mirror& mirror) {
  const auto found = mirror.objects().find(node.name);
  if (found == mirror.objects().end() || node.isLost || node.mode == NodeMode::Terminated) {
    return node.mode;
  }
  if (found->second.as_bool()) return NodeMode::Draining;
  return node.modeSetBy == kSetByKubernetes ? NodeMode::Active : node.mode;
}

Task<> followCordons(Fleet& fleet, const Mirror& mirror) {
  const auto nodes = co_await fleet.nodes();
  for (const store::Node& cached : *nodes) {
    if (modeWanted(cached, mirror) == cached.mode) continue;
    const store::Node node = co_await fleet.node(cached.id);
    const NodeMode mode = modeWanted(node, mirror);
    if (mode == node.mode) continue;
    // A node that an operator had cordoned stays theirs, so that Kubernetes does not reopen it.
    const std::string setBy = node.mode == NodeMode::Cordoned ? node.modeSetBy : kSetByKubernetes;
    co_await fleet.setMode(node.id, mode, setBy);
    log::info("Kubernetes has {} {}, so it is now {}",
              mode == NodeMode::Draining ? "cordoned" : "uncordoned", node.name,
              store::kNodeModeNames[mode]);
  }
}

}  // namespace

Task<> reconcileCordons(Term term, Fleet& fleet) {
  const auto mirror = Mirror::open(term.server, "/api/v1/nodes", term.stop, unschedulableOrNot);
  Backoff backoff("follow Kubernetes' cordons");
  while (true) {
    const bool isLeading = co_await mirror->next(after(kCordonRecheck));
    if (!isLeading) co_return;
    const auto failure = co_await attempt(followCordons(fleet, *mirror));
    if (failure) co_await backoff.waitAfter(*failure, term.stop);
    if (!failure) backoff.reset();
  }
}

}  // namespace sandlot::control::kubernetes
