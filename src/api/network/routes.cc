#include "api/network/routes.h"

#include <fmt/format.h>

#include "api/e2b/requests.h"
#include "api/network/e2b_policy.h"
#include "api/network/native_policy.h"
#include "api/network/records.h"
#include "api/paging.h"
#include "base/crypto.h"
#include "base/text.h"
#include "control/lifecycle/settings.h"
#include "egress/network.h"

namespace sandlot::api::network {
namespace {

using enum Needs;
using enum IdempotencyKey;

Task<Reply> getPolicy(const Call& call) {
  const auto sandbox = co_await call.services.sandboxes.get(call.caller, call.sandboxId());
  const json::value policy = networkPolicyJson(sandbox.network);
  if (policy.is_null()) {
    throw Error(Code::NotFound,
                "the sandbox has no network policy, so it may reach the public internet");
  }
  Reply reply = jsonReply(200, policy.as_object());
  call.exchange.responseHeaders().set(
      "ETag", fmt::format("\"{}\"", toHex(sha256(reply.body)).substr(0, 32)));
  co_return reply;
}

json::object toJson(const egress::LogEntry& entry) {
  const bool isLookup = entry.kind == egress::TrafficKind::Dns;
  return {{"sequence", entry.sequence},
          {"time", formatTime(entry.time)},
          {"protocol", egress::kTrafficKindNames[entry.kind]},
          {"name", textOrNull(entry.name)},
          {"address", textOrNull(entry.address)},
          {"port", isLookup ? json::value() : json::value(entry.port)},
          {"action", entry.allowed ? "allow" : "deny"},
          {"rule", entry.rule},
          {"error", textOrNull(entry.error)},
          {"intercepted", entry.intercepted},
          {"bytes_sent", entry.bytesSent},
          {"bytes_received", entry.bytesReceived}};
}

Task<Reply> getLog(const Call& call) {
  const std::string id = call.sandboxId();
  Page page(call, "network-log");
  co_await call.services.sandboxes.get(call.caller, id);
  const uint64_t after = parseNumber<uint64_t>(page.after()).value_or(0);
  for (const auto& entry : call.services.sandboxes.network().log(id, after, page.wanted())) {
    if (!page.add(std::to_string(entry.sequence), toJson(entry))) break;
  }
  co_return page.finish();
}

Task<Reply> replaceE2bNetwork(const Call& call) {
  const std::string id = e2b::sandboxIdOf(call);
  const json::value text = co_await e2b::readBody(call);
  const Field body(text);
  json::object requested = readE2bPolicy(body, body["allow_internet_access"].booleanOr(true));
  if (requested.empty()) requested = openE2bPolicy();
  const json::object admitted = co_await admit(call, requested);
  json::object changes;
  changes[control::kNetwork] = admitted;
  const store::IdempotencyKey noKey;
  const auto accepted = co_await call.services.sandboxes.update(call.caller, id, changes, noKey);
  const auto ended = co_await call.services.sandboxes.operation(call.caller, accepted.id, kNever);
  if (ended.error) throw Error(*ended.error);
  co_return Reply{204};
}

constexpr Route kNative[] = {
    {"GET", "/v1/sandboxes/{id}/network-policy", AnyKey, Unused, getPolicy},
    {"GET", "/v1/sandboxes/{id}/network-log", AnyKey, Unused, getLog},
};
constexpr Route kE2b[] = {{"PUT", "/sandboxes/{id}/network", User, Unused, replaceE2bNetwork}};

}  // namespace

void addNativeRoutes(Router& router) { addRoutes(router, kNative); }
void addE2bRoutes(Router& router) { addRoutes(router, kE2b); }

}  // namespace sandlot::api::network
