#include "api/e2b/envd/rpc.h"

#include <fmt/format.h>

#include "api/e2b/envd/rpc_stream.h"
#include "api/json_body.h"
#include "base/crypto.h"
#include "base/text.h"
#include "link/host/abandonable.h"

namespace sandlot::api::e2b::envd {
namespace {

constexpr std::string_view kCodeDetail = "connect_code";

std::string_view codeOf(const Error& error) {
  if (!error.detail(kCodeDetail).empty()) return error.detail(kCodeDetail);
  if (http::isTooLarge(error)) return "resource_exhausted";
  if (error.systemError() == ESRCH) return "not_found";
  if (error.systemError() == EPIPE) return "internal";
  switch (error.code()) {
    case Code::InvalidRequest: return "invalid_argument";
    case Code::Unauthorized: return "unauthenticated";
    case Code::Forbidden: return "permission_denied";
    case Code::NotFound: return "not_found";
    case Code::Conflict: return "already_exists";
    // Clients would report a full disk's resource_exhausted as a rate limit.
    case Code::CapacityUnavailable:
    case Code::FailedPrecondition: return "failed_precondition";
    case Code::QuotaExceeded:
    case Code::RateLimited: return "resource_exhausted";
    case Code::ServiceUnavailable: return "unavailable";
    default: return "internal";
  }
}

int statusOf(std::string_view code) {
  static const std::map<std::string_view, int> kStatuses{
      {"invalid_argument", 400},   {"failed_precondition", 400}, {"unauthenticated", 401},
      {"permission_denied", 403},  {"not_found", 404},           {"already_exists", 409},
      {"resource_exhausted", 429}, {"unimplemented", 501},       {"unavailable", 503},
      {"deadline_exceeded", 504}};
  const auto found = kStatuses.find(code);
  return found == kStatuses.end() ? 500 : found->second;
}

// "Authorization: Basic" selects a user, and is no credential.
std::string userOf(const http::Exchange& exchange) {
  constexpr std::string_view kScheme = "basic ";
  const std::string_view header = exchange.header("Authorization");
  if (lowerCase(header.substr(0, kScheme.size())) != kScheme) return {};
  const auto pair = fromBase64(trim(header.substr(kScheme.size())));
  if (!pair) {
    throw Error(Code::Unauthorized, "Authorization must be 'Basic' and 'USER:' in base64");
  }
  return pair->substr(0, pair->find(':'));
}

void requirePlainJson(const http::Exchange& exchange, std::string_view type) {
  if (exchange.request().headers.mediaType() != type) {
    throw Refusal(415, fmt::format("this method takes 'Content-Type: {}'; binary protobuf and gRPC "
                                   "are not supported",
                                   type));
  }
}

void requireUncompressed(const http::Exchange& exchange) {
  for (const auto* header : {"Content-Encoding", "Connect-Content-Encoding"}) {
    const std::string_view encoding = exchange.header(header);
    if (encoding.empty() || lowerCase(encoding) == "identity") continue;
    throw rpcError("unimplemented",
                   "compressed messages are not supported; the only encoding is identity");
  }
}

struct Outcome {
  std::optional<std::string> answer;
  std::exception_ptr failure;
  Signal changed;
};

Task<> record(Task<std::string> work, std::shared_ptr<Outcome> outcome) {
  try {
    outcome->answer = co_await std::move(work);
  } catch (const std::exception&) {
    outcome->failure = std::current_exception();
  }
  outcome->changed.notify();
}

Task<std::string> answerUnary(UnaryHandler handler, const Guest& guest, http::Exchange& exchange) {
  const Deadline deadline = deadlineOf(exchange);
  json::value message = co_await receiveJson(exchange, kMessageLimit);
  const auto outcome = std::make_shared<Outcome>();
  const auto requests = std::make_shared<link::Abandonable>(guest.agent);
  const Guest abandonable{requests->agent(), guest.user, exchange.holding()};
  spawn(record(handler(abandonable, std::move(message)), outcome));
  const auto guard = exchange.onHangUp([outcome] { outcome->changed.notify(); });
  if (!outcome->answer && !outcome->failure) co_await outcome->changed.wait(deadline);
  if (outcome->failure) std::rethrow_exception(outcome->failure);
  if (!outcome->answer) {
    requests->abandon();
    throw deadlineExceeded();
  }
  co_return std::move(*outcome->answer);
}

// Call it while handling the failure.
json::object describeFailure(std::string_view user) {
  const Error error = nameUnknownUser(Error::current(), user);
  if (control::isNotRunning(error)) throw;
  return toRpcJson(error);
}

Task<Reply> serveUnary(UnaryHandler handler, http::Exchange& exchange, Guest guest) {
  requirePlainJson(exchange, kJson);
  Reply reply{200, std::string(kJson)};
  try {
    requireUncompressed(exchange);
    reply.body = co_await answerUnary(handler, guest, exchange);
  } catch (const std::exception&) {
    const json::object failure = describeFailure(guest.user);
    reply = jsonReply(statusOf(failure.at("code").as_string()), failure);
  }
  co_return reply;
}

Task<Reply> serveStream(StreamHandler handler, http::Exchange& exchange, Guest guest) {
  requirePlainJson(exchange, RpcStream::kContentType);
  RpcStream stream(exchange);
  json::object ending;
  try {
    requireUncompressed(exchange);
    co_await handler(guest, stream);
  } catch (const std::exception&) {
    ending["error"] = describeFailure(guest.user);
  }
  co_await stream.end(ending);
  co_return Reply();
}

// In the form that the client reads, or it would report the code "unknown".
Task<Reply> refuseMethod(std::string name, http::Exchange& exchange) {
  const json::object failure = toRpcJson(
      rpcError("unimplemented", fmt::format("the method {} is not supported", quote(name))));
  if (exchange.request().headers.mediaType() != RpcStream::kContentType) {
    co_return jsonReply(statusOf("unimplemented"), failure);
  }
  RpcStream stream(exchange);
  json::object ending;
  ending["error"] = failure;
  co_await stream.end(ending);
  co_return Reply();
}

}  // namespace

Task<Reply> serveRpc(std::span<const Method> methods, std::string_view name,
                     http::Exchange& exchange, link::Agent agent) {
  const auto method = std::ranges::find(methods, name, &Method::name);
  if (method == methods.end()) return refuseMethod(std::string(name), exchange);
  Guest guest{std::move(agent), userOf(exchange)};
  return method->unary != nullptr ? serveUnary(method->unary, exchange, std::move(guest))
                                  : serveStream(method->stream, exchange, std::move(guest));
}

Error rpcError(std::string_view code, const std::string& message) {
  return Error(Code::OperationFailed, message).with(std::string(kCodeDetail), code);
}

Error deadlineExceeded() { return rpcError("deadline_exceeded", "the deadline has passed"); }

json::object toRpcJson(const Error& error) {
  return {{"code", codeOf(error)}, {"message", validUtf8(error.what())}};
}

Deadline deadlineOf(const http::Exchange& exchange) {
  constexpr uint64_t kMostMilliseconds = 1000ULL * 3600 * 24 * 365 * 100;
  const std::string_view text = exchange.header("Connect-Timeout-Ms");
  if (text.empty()) return kNever;
  const auto count = parseNumber<uint64_t>(text);
  if (!count) {
    throw Error(Code::InvalidRequest,
                fmt::format("Connect-Timeout-Ms is {}, and must be a whole number", quote(text)));
  }
  if (*count == 0 || *count > kMostMilliseconds) return kNever;
  return after(1ms * static_cast<int64_t>(*count));
}

Error nameUnknownUser(const Error& error, std::string_view user) {
  if (error.detail("field") != "user" || user.empty()) return error;
  return {Code::Unauthorized, fmt::format("invalid username: '{}'", validUtf8(user))};
}

uint32_t numberOrZero(const Field& field, uint32_t most) {
  if (!field) return 0;
  if (field.value().is_string()) {
    const auto number = parseNumber<uint32_t>(field.anyText());
    if (number && *number <= most) return *number;
  }
  return static_cast<uint32_t>(field.integer(0, most));
}

void appendItem(std::string& answer, const json::object& item) {
  if (!answer.ends_with('[')) answer += ',';
  answer += json::serialize(item);
  if (answer.size() <= kAnswerLimit) return;
  throw Error(Code::InvalidRequest,
              fmt::format("the answer would be over the limit of {} bytes; ask for less at once",
                          kAnswerLimit));
}

}  // namespace sandlot::api::e2b::envd
