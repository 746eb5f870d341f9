// Making, connecting to, pausing and killing sandboxes.

#include <fmt/format.h>

#include "api/e2b/destination.h"
#include "api/e2b/handlers.h"
#include "api/e2b/records.h"
#include "api/e2b/requests.h"
#include "api/network/records.h"
#include "api/snapshots/e2b.h"
#include "base/ids.h"

namespace sandlot::api::e2b {
namespace {

using store::Action;
using store::State;

constexpr size_t kMaxIdempotencyKeyBytes = 255;
constexpr Duration kHealthPatience = 10s;

// What two requests under one idempotency key must agree on.
json::object essence(const control::NewSandbox& request) {
  return {{"template", request.templateReference},
          {"env", json::value_from(request.environment)},
          {"metadata", request.metadata},
          {"vcpus", orNull(request.resources.vcpus)},
          {"memory_mib", orNull(request.resources.memoryMib)},
          {"timeout", wholeSeconds(request.expiry->timeout)},
          {"on_timeout", store::kActionNames[request.expiry->action]},
          {"resumes", request.expiry->wakeOnAccess},
          {"inbound", networkOf(request.inbound, {})},
          {"outbound", request.network}};
}

store::IdempotencyKey keyFor(const Call& call, const control::NewSandbox& request) {
  store::IdempotencyKey key = call.key(essence(request));
  if (key.key.size() > kMaxIdempotencyKeyBytes ||
      key.key.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    throw Error(Code::InvalidRequest,
                "the Idempotency-Key header must be 1 to 255 lower-case letters, digits and '-'");
  }
  return key;
}

Task<store::Operation> carryOut(const Call& call, std::string id, Action action) {
  const store::IdempotencyKey noKey;
  const auto accepted = co_await call.services.sandboxes.submit(call.caller, id, action, noKey);
  auto ended = co_await call.services.sandboxes.operation(call.caller, accepted.id, kNever);
  if (ended.error) throw Error(*ended.error);
  co_return ended;
}

Task<> discard(const Call& call, std::string id) { co_await carryOut(call, id, Action::Delete); }

void refuseResize(const Field& body, const vmm::Shape& shape) {
  const auto differs = [&](std::string_view name, int64_t present) {
    return body[name] && body[name].integer(1, INT32_MAX) != present;
  };
  if (differs("cpuCount", shape.vcpus) || differs("memoryMB", shape.memoryMib)) {
    throw unsupported("changing a sandbox's cpuCount or memoryMB");
  }
}

Task<> requireHealthyGuest(const Call& call, std::string id) {
  const control::Access access = co_await call.services.sandboxes.access(
      call.caller, id, after(kHealthPatience), /*mayWake=*/false);
  const link::Agent agent(access.agent.endpoint(), kHealthPatience);
  co_await agent.usage();
}

Task<store::Operation> acceptCreate(const Call& call, control::NewSandbox request,
                                    store::IdempotencyKey key, std::string& templateName) {
  request.network = co_await network::admit(call, request.network);
  templateName = co_await snapshots::templateNameFor(call, request.templateReference);
  request.id = newId("sbx_");
  request.environment.emplace("E2B_SANDBOX", "true");
  request.environment.emplace("E2B_SANDBOX_ID", toE2bId(request.id));
  request.environment.emplace("E2B_TEMPLATE_ID", templateName);
  co_return co_await call.services.sandboxes.create(call.caller, request, key);
}

Error alreadyPaused() { return {Code::Conflict, "the sandbox is already paused"}; }

}  // namespace

Task<Reply> createSandbox(const Call& call, Duration defaultTimeout) {
  const json::value body = co_await readBody(call);
  control::NewSandbox request = readNewSandbox(Field(body), defaultTimeout);
  request.network = network::withSelectedProfiles(call, request.network);
  const store::IdempotencyKey key = keyFor(call, request);
  std::string templateName;
  const auto accepted = co_await call.services.sandboxes.orFirstUnder(
      call.caller, key, acceptCreate(call, request, key, templateName));
  const auto ended = co_await call.services.sandboxes.operation(call.caller, accepted.id, kNever);
  if (ended.error) {
    // The client never learns its id, so nobody else would.
    co_await attempt(discard(call, ended.sandboxId));
    throw Error(*ended.error);
  }
  if (templateName.empty()) {
    const auto sandbox = co_await call.services.sandboxes.get(call.caller, ended.sandboxId);
    templateName = sandbox.templateName;
  }
  co_return jsonReply(201, handleOf(call, ended.sandboxId, templateName, request.inbound));
}

Task<Reply> connectSandbox(const Call& call) {
  const std::string id = sandboxIdOf(call);
  const json::value text = co_await readBody(call);
  const Field body(text);
  const Duration timeout = body["timeout"] ? readTimeout(body["timeout"]) : kDefaultTimeout;
  const bool afresh = !body["memory"].booleanOr(true);
  const store::Sandbox sandbox = co_await call.services.sandboxes.settled(call.caller, id);
  refuseResize(body, sandbox.shape);
  const bool resumed =
      co_await call.services.sandboxes.keepRunning(call.caller, id, timeout, afresh);
  co_return jsonReply(resumed ? 201 : 200,
                      handleOf(call, id, sandbox.templateName, sandbox.inbound));
}

Task<Reply> pauseSandbox(const Call& call) {
  const std::string id = sandboxIdOf(call);
  const json::value text = co_await readBody(call);
  const Field body(text);
  const Action action = body["memory"].booleanOr(true) ? Action::Suspend : Action::Stop;
  const bool strict = body["requireHealthyGuest"].booleanOr(false);
  const store::Sandbox sandbox = co_await call.services.sandboxes.settled(call.caller, id);
  if (sandbox.state != State::Running) throw alreadyPaused();
  if (strict) co_await requireHealthyGuest(call, id);
  const store::Operation ended = co_await carryOut(call, id, action);
  if (ended.alreadyCompleted) throw alreadyPaused();
  co_return Reply{204};
}

Task<Reply> killSandbox(const Call& call) {
  const std::string id = sandboxIdOf(call);
  const store::Operation ended = co_await carryOut(call, id, Action::Delete);
  if (ended.alreadyCompleted) throw control::noSuchSandbox(id);
  co_return Reply{204};
}

Task<Reply> setTimeout(const Call& call) {
  const std::string id = sandboxIdOf(call);
  const json::value body = co_await readBody(call);
  Duration timeout = readTimeout(Field(body)["timeout"]);
  const store::Sandbox sandbox = co_await call.services.sandboxes.settled(call.caller, id);
  if (!node::isResident(sandbox.state)) {
    throw Error(Code::NotFound, "the sandbox is paused; connect to it, with the timeout");
  }
  // An idle timeout stays in force after a wake, and one of 0 would never let the sandbox run.
  if (sandbox.expiry && sandbox.expiry->renewedByAccess) timeout = std::max<Duration>(timeout, 1s);
  const store::IdempotencyKey noKey;
  co_await call.services.sandboxes.setTimeout(call.caller, id, timeout, noKey);
  co_return Reply{204};
}

}  // namespace sandlot::api::e2b
