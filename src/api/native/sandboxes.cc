#include <fmt/format.h>

#include "api/native/handlers.h"
#include "api/native/requests.h"
#include "api/network/records.h"
#include "api/paging.h"
#include "api/snapshots/records.h"
#include "base/text.h"
#include "control/lifecycle/settings.h"

namespace sandlot::api::native {
namespace {

using store::State;

constexpr uint64_t kCpuPeriod = 100000;

json::value idleTimeout(const std::optional<store::Expiry>& expiry) {
  return expiry ? json::value(secondsText(expiry->timeout)) : json::value();
}

json::value idleAction(const std::optional<store::Expiry>& expiry) {
  return expiry ? json::value(store::kActionNames[expiry->action]) : json::value();
}

json::object toJson(const store::RequestedResources& resources) {
  return {{"vcpu", orNull(resources.vcpus)},
          {"memory_mib", orNull(resources.memoryMib)},
          {"disk_mib", orNull(resources.diskMib)}};
}

json::value effectiveResources(const vmm::Shape& shape) {
  if (shape.vcpus == 0) return nullptr;
  return toJson(store::RequestedResources{shape.vcpus, shape.memoryMib, shape.diskMib});
}

json::object readiness(const store::Sandbox& sandbox) {
  const std::string state(store::kStateNames[sandbox.state]);
  const char* status = sandbox.state == State::Running ? "true" : "false";
  return {{"condition_type", "ready"},
          {"status", sandbox.reason == control::kNodeLost ? "unknown" : status},
          {"reason", sandbox.reason.empty() ? state : sandbox.reason},
          {"message",
           sandbox.message.empty() ? "the sandbox is " + state : validUtf8(sandbox.message)}};
}

// What two requests under one idempotency key must agree on.
json::object essence(const control::NewSandbox& request) {
  return {{"template", request.templateReference},
          {"name", orNull(request.name)},
          {"env", json::value_from(request.environment)},
          {"metadata", request.metadata},
          {"resources", toJson(request.resources)},
          {"idle_timeout", idleTimeout(request.expiry)},
          {"idle_action", idleAction(request.expiry)},
          {"auto_lifecycle", request.autoLifecycle},
          {"network", request.network},
          {"wakes", request.expiry && request.expiry->wakeOnAccess}};
}

State readState(std::string_view name) {
  const auto state = store::kStateNames.find(name);
  if (state) return *state;
  throw Error(Code::InvalidRequest, fmt::format("state is {}, and must be one of {}", quote(name),
                                                fmt::join(store::kStateNames.names, ", ")))
      .with("field", "state");
}

store::SandboxFilter readFilter(const http::Target& target) {
  constexpr std::string_view kMetadata = "metadata.";
  store::SandboxFilter filter;
  for (const auto& [name, value] : target.query) {
    if (name == "state") {
      for (const auto item : split(value, ',')) filter.states.push_back(readState(item));
    } else if (name == "template") {
      filter.templateName = control::canonicalTemplateName(value);
    } else if (name == "name") {
      filter.name = value;
    } else if (name.starts_with(kMetadata)) {
      filter.metadata[name.substr(kMetadata.size())] = value;
    }
  }
  return filter;
}

json::object toJson(const std::string& sandboxId, const link::Usage& usage) {
  return {{"sandbox_id", sandboxId},
          {"cpu_max", fmt::format("{} {}", usage.cpus * kCpuPeriod, kCpuPeriod)},
          {"cpu_usage_usec", usage.cpuMicroseconds},
          {"memory_max", usage.memoryTotal},
          {"memory_current", usage.memoryUsed},
          {"pids_max", usage.pidsLimit},
          {"pids_current", usage.pids}};
}

Task<store::Operation> acceptCreate(const Call& call, control::NewSandbox request,
                                    store::IdempotencyKey key) {
  request.network = co_await network::admit(call, request.network);
  co_return co_await call.services.sandboxes.create(call.caller, request, key);
}

Task<store::Operation> acceptUpdate(const Call& call, std::string id, json::object changes,
                                    store::IdempotencyKey key) {
  if (json::value* policy = changes.if_contains(control::kNetwork); policy && policy->is_object()) {
    *policy = co_await network::admit(call, policy->as_object());
  }
  co_return co_await call.services.sandboxes.update(call.caller, id, changes, key);
}

}  // namespace

json::object describeSandbox(const Services& services, const store::Sandbox& sandbox) {
  json::object record{
      {"id", sandbox.id},
      {"name", orNull(sandbox.name)},
      {"state", store::kStateNames[sandbox.state]},
      {"failure_code", textOrNull(sandbox.state == State::Failed ? "runtime_failure" : "")},
      {"conditions", json::array()},
      {"template", sandbox.templateReference},
      {"template_digest", textOrNull(sandbox.templateDigest)},
      {"resources", toJson(sandbox.requested)},
      {"effective_resources", effectiveResources(sandbox.shape)},
      {"metadata", sandbox.metadata},
      {"vmm", textOrNull(sandbox.vmm)},
      {"runtime", textOrNull(sandbox.vmm)},
      {"isolation", textOrNull(sandbox.isolation)},
      {"started_from", textOrNull(sandbox.startedFrom)},
      {"expires_at", timeOrNull(sandbox.expiresAt)},
      {"idle_timeout", idleTimeout(sandbox.expiry)},
      {"idle_action", idleAction(sandbox.expiry)},
      {"auto_lifecycle", sandbox.expiry ? json::value() : json::value(sandbox.autoLifecycle)},
      {"created_at", formatTime(sandbox.createdAt)},
      {"updated_at", formatTime(sandbox.updatedAt)}};
  if (services.fleet != nullptr) record["node_id"] = textOrNull(sandbox.placement.nodeId);
  record["conditions"].as_array().emplace_back(readiness(sandbox));
  network::describe(record, services, sandbox);
  snapshots::describeSnapshots(sandbox, record);
  return record;
}

Task<Reply> createSandbox(const Call& call) {
  const json::value body = co_await call.readJson();
  control::NewSandbox request = readNewSandbox(Field(body));
  request.network = network::withSelectedProfiles(call, request.network);
  const auto key = call.key(essence(request));
  const auto operation = co_await call.services.sandboxes.orFirstUnder(
      call.caller, key, acceptCreate(call, request, key));
  co_return co_await accepted(call, operation);
}

Task<Reply> listSandboxes(const Call& call) {
  Page page(call, "sandboxes");
  const store::SandboxFilter filter = readFilter(call.exchange.target());
  const auto found =
      co_await call.services.sandboxes.list(call.caller, filter, page.after(), page.wanted());
  for (const store::Sandbox& sandbox : found) {
    if (!page.add(sandbox.id, describeSandbox(call.services, sandbox))) break;
  }
  co_return page.finish();
}

Task<Reply> getSandbox(const Call& call) {
  const auto sandbox = co_await call.services.sandboxes.get(call.caller, call.sandboxId());
  co_return jsonReply(200, describeSandbox(call.services, sandbox));
}

Task<Reply> updateSandbox(const Call& call) {
  const std::string id = call.sandboxId();
  const json::value body = co_await call.readJson();
  json::object changes = readSandboxUpdate(Field(body));
  const auto key = call.key(changes);
  const auto operation = co_await call.services.sandboxes.orFirstUnder(
      call.caller, key, acceptUpdate(call, id, changes, key));
  co_return co_await accepted(call, operation);
}

Task<Reply> submitAction(const Call& call, store::Action action) {
  const std::string id = call.sandboxId();
  const auto key = call.key();
  const auto operation = co_await call.services.sandboxes.submit(call.caller, id, action, key);
  co_return co_await accepted(call, operation);
}

Task<Reply> recoverSandbox(const Call& call) {
  const std::string id = call.sandboxId();
  const auto key = call.key();
  const auto operation = co_await call.services.sandboxes.recoverLost(call.caller, id, key);
  co_return co_await accepted(call, operation);
}

Task<Reply> setTimeout(const Call& call) {
  const std::string id = call.sandboxId();
  const json::value body = co_await call.readJson();
  const Duration timeout = Field(body)["timeout"].wholeSeconds();
  const auto key = call.key({{"timeout", wholeSeconds(timeout)}});
  const auto sandbox = co_await call.services.sandboxes.setTimeout(call.caller, id, timeout, key);
  const json::object answer{{"sandbox_id", id},
                            {"idle_timeout", idleTimeout(sandbox.expiry)},
                            {"expires_at", timeOrNull(sandbox.expiresAt)}};
  co_return jsonReply(200, answer);
}

Task<Reply> getStats(const Call& call) {
  const std::string id = call.sandboxId();
  const control::Access access = co_await call.services.sandboxes.access(
      call.caller, id, after(control::kArrivalPatience), /*mayWake=*/false);
  const link::Usage usage = co_await access.agent.usage();
  json::object stats = toJson(id, usage);
  network::addCounters(stats, call.services, id);
  co_return jsonReply(200, stats);
}

Task<Reply> getConsole(const Call& call) {
  const std::string bytes = co_await call.services.sandboxes.console(call.caller, call.sandboxId());
  co_return textReply(200, validUtf8(bytes));
}

}  // namespace sandlot::api::native
