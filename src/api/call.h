#pragma once

#include "api/api.h"
#include "base/json.h"

namespace sandlot::api {

class Refusal;
class Visit;

// A whole response. A handler that has streamed its own returns an empty one.
struct Reply {
  int status = 0;
  std::string contentType;
  std::string body;
};

inline constexpr std::string_view kJson = "application/json";
inline constexpr size_t kMaxBodyBytes = 2 << 20;
// How long an event stream may be quiet before a comment shows that it is alive.
inline constexpr Duration kKeepAlive = 10s;

Reply jsonReply(int status, const json::object& body);
Reply textReply(int status, std::string_view body);

// Null for empty text. Bytes that are not UTF-8 are replaced.
json::value textOrNull(std::string_view text);
json::value timeOrNull(const std::optional<Time>& time);
// "90s"
std::string secondsText(Duration duration);

// One request that has found its route.
struct Call {
  const Services& services;
  http::Exchange& exchange;
  std::map<std::string, std::string> parameters;
  control::Caller caller;
  std::string keyScope;
  Visit* visit = nullptr;  // Null on the data plane.

  // A path parameter that must be an id with this prefix.
  std::string id(const std::string& parameter, std::string_view prefix) const;
  std::string sandboxId() const { return id("id", "sbx_"); }
  std::string sessionId() const;

  Task<json::value> readJson(size_t limit = kMaxBodyBytes) const;
  // No body counts as {}.
  Task<json::value> readOptionalJson() const;

  // The path's sandbox, once it runs. A key that may only read does not wake it.
  Task<control::Access> reachSandbox() const;
  // The Idempotency-Key, tied to the path's ids and to `parsed`, whose members must come in a fixed
  // order.
  store::IdempotencyKey key(const json::object& parsed = {}) const;
  // When "Prefer: wait=N" runs out, or now. The response will say that it was heeded.
  Deadline preferredDeadline() const;
  bool wantsEventStream() const;
  // 0 if there is none.
  uint64_t lastEventId() const;
};

// Permissive CORS, which is safe since no cookie opens anything. True if the request is a browser's
// preflight, and needs only a 204.
bool allowAnyOrigin(http::Exchange& exchange);

// For every failure that is about to be answered, in either API: logs the server's own faults, and
// lets a gateway follow a sandbox that has moved.
void noteFailure(http::Exchange& exchange, const Refusal& refusal);

Task<> send(http::Exchange& exchange, Reply reply);

}  // namespace sandlot::api
