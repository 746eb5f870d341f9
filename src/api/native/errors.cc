#include "api/native/errors.h"

#include "base/text.h"

namespace sandlot::api {
namespace {

bool isRetryable(const Error& error) {
  const Code code = error.code();
  return code == Code::RateLimited || code == Code::Internal || code == Code::CapacityUnavailable ||
         code == Code::ServiceUnavailable || error.detail("reason") == "already_attached";
}

std::string_view dataPlaneCode(Code code) {
  switch (code) {
    case Code::IdempotencyConflict:
    case Code::FailedPrecondition: return "conflict";
    case Code::QuotaExceeded: return "rate_limited";
    case Code::ServiceUnavailable: return "not_ready";
    case Code::CapacityUnavailable: return "service_unavailable";
    case Code::OperationFailed: return "upstream_error";
    default: return kCodeNames[code];
  }
}

std::string flatJson(const Error& error, json::value requestId) {
  json::object body = native::errorFields(kCodeNames[error.code()], error);
  body["request_id"] = std::move(requestId);
  return json::serialize(body);
}

Reply failure(http::Exchange& exchange, const Refusal& refusal, std::string_view retrySeconds,
              std::string body) {
  noteFailure(exchange, refusal);
  const int status = refusal.status();
  http::Headers& headers = exchange.responseHeaders();
  if (status == 401) headers.set("WWW-Authenticate", "Bearer");
  if (status != 500 && isRetryable(refusal)) headers.set("Retry-After", retrySeconds);
  return {status, std::string(kJson), std::move(body)};
}

}  // namespace

std::string managementErrorJson(const Error& error) { return flatJson(error, nullptr); }

std::string dataPlaneErrorJson(const Error& error) {
  json::object body;
  body["error"] = native::errorFields(dataPlaneCode(error.code()), error);
  return json::serialize(body);
}

namespace native {

Reply managementFailure(http::Exchange& exchange, const Refusal& refusal,
                        const std::string& requestId) {
  return failure(exchange, refusal, "1", flatJson(refusal, json::value(requestId)));
}

Reply dataPlaneFailure(http::Exchange& exchange, const Refusal& refusal) {
  const int status = refusal.code() == Code::FailedPrecondition ? 409 : refusal.status();
  return failure(exchange, {status, refusal}, "2", dataPlaneErrorJson(refusal));
}

Error tokenMissing() {
  return {Code::Unauthorized, "send the session's attach.token as 'Authorization: Bearer TOKEN'"};
}

Error tokenInQuery() {
  return {Code::InvalidRequest,
          "a token in the query would end up in logs; send 'Authorization: Bearer TOKEN'"};
}

json::object errorFields(std::string_view code, const Error& error) {
  json::array details;
  for (const auto& [key, value] : error.details()) {
    details.push_back(json::object{{"key", validUtf8(key)}, {"value", validUtf8(value)}});
  }
  return {{"code", code},
          {"message", validUtf8(error.what())},
          {"retryable", isRetryable(error)},
          {"details", details}};
}

}  // namespace native
}  // namespace sandlot::api
