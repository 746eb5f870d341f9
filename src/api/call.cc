#include "api/call.h"

#include <fmt/format.h>

#include "api/gateway/bounce.h"
#include "api/json_body.h"
#include "api/json_reader.h"
#include "api/refusal.h"
#include "base/crypto.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"
#include "http/budget.h"

namespace sandlot::api {
namespace {

constexpr uint64_t kMaxWaitSeconds = 300;

Error malformedId(std::string_view text, std::string_view prefix) {
  return {Code::InvalidRequest, fmt::format("{} is not an id; expected {} and a UUID in lower case",
                                            quote(text), prefix)};
}

// "wait=5; x" gives "wait=5".
std::string withoutParameters(std::string_view item) {
  return lowerCase(trim(item.substr(0, item.find(';'))));
}

}  // namespace

Reply jsonReply(int status, const json::object& body) {
  return {status, std::string(kJson), json::serialize(body)};
}

Reply textReply(int status, std::string_view body) {
  return {status, "text/plain; charset=utf-8", std::string(body)};
}

json::value textOrNull(std::string_view text) {
  return text.empty() ? json::value() : json::value(validUtf8(text));
}

json::value timeOrNull(const std::optional<Time>& time) {
  return time ? json::value(formatTime(*time)) : json::value();
}

std::string secondsText(Duration duration) { return fmt::format("{}s", wholeSeconds(duration)); }

std::string Call::id(const std::string& parameter, std::string_view prefix) const {
  const std::string& text = parameters.at(parameter);
  if (!isId(text, prefix)) throw malformedId(text, prefix);
  return text;
}

std::string Call::sessionId() const {
  const std::string& text = parameters.at("sid");
  if (!control::isSessionId(text)) throw malformedId(text, "a prefix such as proc_");
  return text;
}

Task<json::value> Call::readJson(size_t limit) const {
  const std::string type = exchange.request().headers.mediaType();
  if (type != kJson && !(type.starts_with("application/") && type.ends_with("+json"))) {
    throw Refusal(415, "the body must be JSON; send it with 'Content-Type: application/json'");
  }
  co_return co_await receiveJson(exchange, limit);
}

Task<json::value> Call::readOptionalJson() const {
  if (exchange.bodyLength() == 0) co_return json::object();
  co_return co_await readJson();
}

Task<control::Access> Call::reachSandbox() const {
  const bool mayWake = !caller.userId.empty();
  return services.sandboxes.access(caller, sandboxId(), after(control::kArrivalPatience), mayWake);
}

store::IdempotencyKey Call::key(const json::object& parsed) const {
  const std::string request =
      json::serialize(json::value_from(parameters)) + json::serialize(parsed);
  return {keyScope, std::string(exchange.header("Idempotency-Key")), toHex(sha256(request))};
}

Deadline Call::preferredDeadline() const {
  for (const std::string_view item : exchange.request().headers.list("Prefer")) {
    const std::string preference = withoutParameters(item);
    const auto parts = split(preference, '=');
    if (parts.size() != 2 || trim(parts[0]) != "wait") continue;
    // RFC 7240 has a server pass over a preference that it cannot read.
    const auto asked = parseNumber<uint64_t>(trim(parts[1]));
    if (!asked) continue;
    const auto seconds = static_cast<int64_t>(std::min(*asked, kMaxWaitSeconds));
    exchange.responseHeaders().set("Preference-Applied", fmt::format("wait={}", seconds));
    return after(1s * seconds);
  }
  return {};
}

bool Call::wantsEventStream() const {
  return std::ranges::any_of(exchange.request().headers.list("Accept"), [](std::string_view item) {
    return withoutParameters(item) == "text/event-stream";
  });
}

uint64_t Call::lastEventId() const {
  const std::string_view text = exchange.header("Last-Event-ID");
  if (text.empty()) return 0;
  const auto number = parseNumber<int64_t>(text);
  if (!number || *number < 0) {
    throw Error(Code::InvalidRequest,
                fmt::format("Last-Event-ID is {}, and must be the integer id of an event from this "
                            "stream",
                            quote(text)));
  }
  return *number;
}

bool allowAnyOrigin(http::Exchange& exchange) {
  http::Headers& headers = exchange.responseHeaders();
  headers.set("Access-Control-Allow-Origin", "*");
  headers.set("Access-Control-Expose-Headers", "*");
  if (exchange.method() != "OPTIONS") return false;
  // A wildcard would not cover Authorization.
  const std::string_view asked = exchange.header("Access-Control-Request-Headers");
  headers.set("Access-Control-Allow-Headers", asked.empty() ? "*" : asked);
  headers.set("Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, PATCH, DELETE");
  headers.set("Access-Control-Max-Age", "7200");
  return true;
}

void noteFailure(http::Exchange& exchange, const Refusal& refusal) {
  gateway::bounceIfMoved(exchange, refusal);
  if (refusal.status() != 500 || exchange.hungUp()) return;
  log::error("{} {} failed: {}", exchange.method(), quote(exchange.target().path), refusal.what());
}

Task<> send(http::Exchange& exchange, Reply reply) {
  if (reply.status == 0) co_return;
  if (exchange.status() != 0) {
    exchange.abort();  // A failure in mid-stream must not look like the end.
    co_return;
  }
  // Only a read may be refused this late.
  http::Holding& holding = *exchange.holding();
  if (exchange.method() == "GET") holding.raiseTo(reply.body.size());
  holding.set(reply.body.size());
  // A guest's text must never be taken for a page.
  exchange.responseHeaders().set("X-Content-Type-Options", "nosniff");
  co_await exchange.respond(reply.status, reply.contentType, reply.body);
}

}  // namespace sandlot::api
