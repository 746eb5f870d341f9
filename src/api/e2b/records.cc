#include "api/e2b/records.h"

#include <fmt/format.h>

#include "api/cursor.h"
#include "api/e2b/destination.h"
#include "api/e2b/handlers.h"
#include "api/e2b/requests.h"
#include "api/network/e2b_policy.h"
#include "base/text.h"

namespace sandlot::api::e2b {
namespace {

using enum store::State;

constexpr int64_t kMaxLimit = 100;
// The end of a sandbox that has none, since clients need a date.
constexpr Duration kCentury = 100 * 365 * 24h;

// E2B has two states. One that is on its way counts as there, and one that has crashed as paused
// without its memory. Those being created or deleted are neither.
constexpr std::array kRunning{Starting, Running, Resuming, Restoring, Migrating};
constexpr std::array kPaused{Pausing, Paused, Suspending, Suspended, Stopping, Stopped, Failed};

json::object identityOf(const std::string& sandboxId, const std::string& templateName) {
  return {{"sandboxID", toE2bId(sandboxId)},
          {"templateID", templateName},
          {"alias", templateName},
          {"clientID", "sandlot"},
          {"envdVersion", kEnvdVersion}};
}

bool isPaused(const store::Sandbox& sandbox) {
  return std::ranges::count(kPaused, sandbox.state) > 0;
}

Time endOf(const store::Sandbox& sandbox) {
  if (sandbox.expiresAt) return *sandbox.expiresAt;
  return sandbox.expiry || isPaused(sandbox) ? sandbox.updatedAt : sandbox.startedAt + kCentury;
}

json::object listed(const store::Sandbox& sandbox) {
  json::object metadata = sandbox.metadata;
  for (auto& entry : metadata) {
    if (!entry.value().is_string()) entry.value() = json::serialize(entry.value());
  }
  json::object record = identityOf(sandbox.id, sandbox.templateName);
  record["state"] = isPaused(sandbox) ? "paused" : "running";
  record["startedAt"] = formatTime(sandbox.startedAt);
  record["endAt"] = formatTime(endOf(sandbox));
  record["cpuCount"] = sandbox.shape.vcpus;
  record["memoryMB"] = sandbox.shape.memoryMib;
  record["diskSizeMB"] = sandbox.shape.diskMib;
  record["metadata"] = std::move(metadata);
  record["volumeMounts"] = json::array();
  record["pausedRetentionSeconds"] = nullptr;
  record["expiresAt"] = nullptr;
  return record;
}

json::object detailed(const Call& call, const store::Sandbox& sandbox) {
  json::object record = listed(sandbox);
  // The token runs commands, which a key that may only read must not.
  if (!call.caller.userId.empty()) record["envdAccessToken"] = envdToken(call.services, sandbox.id);
  record["domain"] = call.services.domain;
  // Null where its creator did not say, and no rule has closed the internet since.
  const bool isClosed = network::deniesByDefault(sandbox.network);
  record["allowInternetAccess"] =
      isClosed || sandbox.allowsInternet ? json::value(!isClosed) : json::value();
  record["network"] = networkOf(sandbox.inbound, sandbox.network);
  if (const auto& expiry = sandbox.expiry) {
    record["lifecycle"] =
        json::object{{"onTimeout", expiry->action == store::Action::Delete ? "kill" : "pause"},
                     {"autoResume", expiry->wakeOnAccess}};
  }
  if (sandbox.state == Paused || sandbox.state == Suspended) record["pauseMode"] = "full";
  if (sandbox.state == Stopped || sandbox.state == Failed) record["pauseMode"] = "filesystem";
  return record;
}

Error badParameter(std::string_view name, std::string_view value, std::string_view expected) {
  return {Code::InvalidRequest,
          fmt::format("{} is {}, and must be {}", name, quote(value), expected)};
}

void addStates(std::vector<store::State>& states, std::string_view names) {
  for (const std::string_view name : split(names, ',')) {
    if (name == "running") {
      states.insert(states.end(), kRunning.begin(), kRunning.end());
    } else if (name == "paused") {
      states.insert(states.end(), kPaused.begin(), kPaused.end());
    } else {
      throw badParameter("state", name, "running or paused");
    }
  }
}

store::SandboxFilter readFilter(const http::Target& target) {
  store::SandboxFilter filter;
  for (const auto& [name, value] : target.query) {
    if (value.empty()) continue;
    if (name == "state") {
      addStates(filter.states, value);
    } else if (name == "template") {
      filter.templateName = lowerCase(value);
    } else if (name == "metadata") {
      filter.metadata = readMetadataFilter(value);
    } else if (name == "startedAfter") {
      filter.startedSince = parseTime(value);
      if (!filter.startedSince) throw badParameter(name, value, "an RFC 3339 time");
    }
  }
  if (filter.states.empty()) addStates(filter.states, "running,paused");
  return filter;
}

bool readAscending(const http::Target& target) {
  const std::string_view order = target.parameter("order").value_or("desc");
  if (order != "asc" && order != "desc") throw badParameter("order", order, "asc or desc");
  return order == "asc";
}

std::string positionOf(const store::Sandbox& sandbox) {
  return fmt::format("{} {}", toMicroseconds(sandbox.startedAt), sandbox.id);
}

std::pair<Time, std::string> readPosition(std::string_view token, const Cursors& cursors) {
  try {
    const std::string position = cursors.decode(token);
    const auto parts = split(position, ' ');
    return {fromMicroseconds(parseNumber<int64_t>(parts.at(0)).value()), std::string(parts.at(1))};
  } catch (const Error&) {
    throw badParameter("nextToken", token, "the X-Next-Token of this list's previous page");
  }
}

}  // namespace

json::object handleOf(const Call& call, const std::string& sandboxId,
                      const std::string& templateName, const store::Inbound& inbound) {
  json::object handle = identityOf(sandboxId, templateName);
  handle["domain"] = call.services.domain;
  handle["envdAccessToken"] = envdToken(call.services, sandboxId);
  if (!inbound.isPublic) handle["trafficAccessToken"] = trafficToken(call.services, sandboxId);
  return handle;
}

json::object networkOf(const store::Inbound& inbound, const json::object& outbound) {
  json::object network = network::e2bPolicyJson(outbound);
  network["allowPublicTraffic"] = inbound.isPublic;
  if (!inbound.hostMask.empty()) network["maskRequestHost"] = inbound.hostMask;
  if (!inbound.httpsPorts.empty()) network["httpsPorts"] = json::value_from(inbound.httpsPorts);
  return network;
}

Task<Reply> getSandbox(const Call& call) {
  const std::string id = sandboxIdOf(call);
  store::Sandbox sandbox = co_await call.services.sandboxes.get(call.caller, id);
  // On the way to these there is no true answer yet, such as a deadline.
  const bool arriving = sandbox.state != Running && !isPaused(sandbox);
  if (arriving) sandbox = co_await call.services.sandboxes.settled(call.caller, id);
  co_return jsonReply(200, detailed(call, sandbox));
}

Task<Reply> listSandboxes(const Call& call) {
  const http::Target& target = call.exchange.target();
  const store::SandboxFilter filter = readFilter(target);
  const auto limit =
      static_cast<size_t>(readNumber(call, "limit", 1, kMaxLimit).value_or(kMaxLimit));
  store::StartOrder order{.ascending = readAscending(target), .limit = limit + 1};
  const Cursors cursors(call.services.secret, call.caller.organizationId,
                        order.ascending ? "e2b sandboxes ascending" : "e2b sandboxes");
  if (const auto token = target.parameter("nextToken").value_or(""); !token.empty()) {
    order.after = readPosition(token, cursors);
  }
  auto found = co_await call.services.sandboxes.listByStart(call.caller, filter, order);
  if (found.size() > limit) {
    found.pop_back();
    call.exchange.responseHeaders().set("X-Next-Token", cursors.encode(positionOf(found.back())));
  }
  json::array page;
  for (const store::Sandbox& sandbox : found) page.push_back(listed(sandbox));
  co_return arrayReply(page);
}

}  // namespace sandlot::api::e2b
