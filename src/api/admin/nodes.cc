#include "api/admin/nodes.h"

#include "api/native/handlers.h"
#include "api/paging.h"
#include "control/fleet/fleet.h"

namespace sandlot::api::admin {
namespace nodes {
namespace {

using store::NodeMode;

control::Fleet& fleetOf(const Call& call) {
  if (call.services.fleet != nullptr) return *call.services.fleet;
  throw Error(Code::InvalidRequest,
              "nodes are not supported by a standalone server; they are a fleet's, which needs "
              "[postgres] and [s3] in the configuration");
}

Task<json::object> describe(const Call& call, store::Node node) {
  const int64_t sandboxes = co_await fleetOf(call).countSandboxesOn(node.id);
  const bool isDrained = node.state() == "draining" && sandboxes == 0;
  const store::NodeReport& report = node.report;
  const json::object described{{"id", node.id},
                               {"name", node.name},
                               {"url", node.url},
                               {"state", isDrained ? "drained" : node.state()},
                               {"sandboxes", sandboxes},
                               {"vms", report.vms},
                               {"cpus", report.cpus},
                               {"memory_mib", report.memoryMib},
                               {"free_memory_mib", report.freeMemoryMib},
                               {"vmm", report.vmm},
                               {"isolation", report.isolation},
                               {"platform", report.platform},
                               {"version", report.version},
                               {"lease_expires_at", formatTime(node.leaseUntil)},
                               {"created_at", formatTime(node.createdAt)}};
  co_return described;
}

Task<Reply> answer(const Call& call, Task<store::Node> lookUp) {
  const store::Node node = co_await std::move(lookUp);
  const json::object described = co_await describe(call, node);
  co_return jsonReply(200, described);
}

Task<Reply> list(const Call& call) {
  Page page(call, "nodes");
  const auto all = co_await fleetOf(call).nodes();
  for (const store::Node& node : *all) {
    if (node.id <= page.after()) continue;
    const json::object described = co_await describe(call, node);
    if (!page.add(node.id, described)) break;
  }
  co_return page.finish();
}

Task<Reply> show(const Call& call) {
  return answer(call, fleetOf(call).node(call.parameters.at("id")));
}

Task<Reply> health(const Call& call) {
  const store::Node node = co_await fleetOf(call).node(call.parameters.at("id"));
  const json::object described{{"id", node.id},
                               {"healthy", !node.isLost},
                               {"lease_expires_at", formatTime(node.leaseUntil)}};
  co_return jsonReply(200, described);
}

Task<Reply> listSandboxes(const Call& call) {
  const store::Node node = co_await fleetOf(call).node(call.parameters.at("id"));
  Page page(call, node.id + "/sandboxes");
  const auto found = co_await fleetOf(call).sandboxesOn(node.id, page.after(), page.wanted());
  for (const store::Sandbox& sandbox : found) {
    if (!page.add(sandbox.id, native::describeSandbox(call.services, sandbox))) break;
  }
  co_return page.finish();
}

template <NodeMode mode>
Task<Reply> setMode(const Call& call) {
  return answer(call, fleetOf(call).setMode(call.parameters.at("id"), mode, "operator"));
}

Task<Reply> terminate(const Call& call) {
  return answer(call, fleetOf(call).terminate(call.parameters.at("id")));
}

using enum Needs;
using enum IdempotencyKey;

// clang-format off
constexpr Route kRoutes[] = {
    {"GET",  "/admin/api/v1/nodes",                Operator, Unused,   list},
    {"GET",  "/admin/api/v1/nodes/{id}",           Operator, Unused,   show},
    {"GET",  "/admin/api/v1/nodes/{id}/health",    Operator, Unused,   health},
    {"GET",  "/admin/api/v1/nodes/{id}/sandboxes", Operator, Unused,   listSandboxes},
    {"POST", "/admin/api/v1/nodes/{id}:cordon",    Operator, Unused,   setMode<NodeMode::Cordoned>},
    {"POST", "/admin/api/v1/nodes/{id}:uncordon",  Operator, Unused,   setMode<NodeMode::Active>},
    {"POST", "/admin/api/v1/nodes/{id}:drain",     Operator, Unused,   setMode<NodeMode::Draining>},
    {"POST", "/admin/api/v1/nodes/{id}:undrain",   Operator, Unused,   setMode<NodeMode::Active>},
    {"POST", "/admin/api/v1/nodes/{id}:terminate", Operator, Unused,   terminate},
    {"POST", "/v1/sandboxes/{id}:recover",         User,     Required, native::recoverSandbox},
};
// clang-format on

}  // namespace
}  // namespace nodes

void addNodeRoutes(Router& router) { addRoutes(router, nodes::kRoutes); }

}  // namespace sandlot::api::admin
