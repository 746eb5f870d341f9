#include "api/mcp/client.h"

#include <fmt/format.h>

#include "api/mcp/messages.h"
#include "api/metrics/metrics.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/watchdog.h"

namespace sandlot::api::mcp {
namespace {

Error refusalOf(const InnerExchange& exchange) {
  json::error_code ignored;
  const json::value body = json::parse(exchange.refusal(), ignored);
  const Error error = errorIn(body);
  if (*error.what() != '\0') return error;
  return {Code::OperationFailed,
          fmt::format("the answer was {}: {}", exchange.status(), quote(exchange.refusal()))};
}

bool isSuspended(const Error& error) {
  return control::isNotRunning(error) && error.detail("state") == "suspended";
}

}  // namespace

Error errorIn(const json::value& body) {
  const json::value& nested = valueAt(body, "/error");
  const json::value& fields = nested.is_object() ? nested : body;
  Error error(kCodeNames.find(textAt(fields, "/code")).value_or(Code::OperationFailed),
              textAt(fields, "/message"));
  if (const json::array* details = valueAt(fields, "/details").if_array()) {
    for (const json::value& detail : *details) {
      error = error.with(textAt(detail, "/key"), textAt(detail, "/value"));
    }
  }
  return error;
}

Task<json::value> Client::get(std::string path) const {
  const std::string answer = co_await fetch("GET", path, "");
  co_return json::parse(answer);
}

Task<json::value> Client::perform(std::string method, std::string path, json::object body) const {
  const std::string text = json::serialize(body);
  const std::string answer = co_await fetch(method, path, text);
  const json::value accepted = json::parse(answer);
  const std::string operationPath = "/v1/operations/" + getText(accepted, "operation_id");
  json::value operation = valueAt(accepted, "/operation");
  while (valueAt(operation, "/completed_at").is_null()) operation = co_await get(operationPath);
  const std::string state = getText(operation, "state");
  if (state == "succeeded") co_return operation;
  const std::string cause = textAt(operation, "/terminal_error/message");
  throw Error(Code::OperationFailed, cause.empty() ? "the operation ended as " + state : cause);
}

Task<std::string> Client::use(std::string sandboxPath, std::string method, std::string rest,
                              std::string_view body) const {
  const std::string path = sandboxPath + rest;
  try {
    co_return co_await fetch(method, path, body);
  } catch (const Error& error) {
    if (!isSuspended(error)) throw;
  }
  const json::object nothing;
  co_await perform("POST", sandboxPath + ":wake", nothing);
  co_return co_await fetch(method, path, body);
}

Task<bool> Client::stream(http::RequestHead request, std::string_view body,
                          const json::value& session, Deadline deadline, Sink sink) const {
  request = withCredential(std::move(request), textAt(session, "/attach/token"));
  InnerExchange exchange(call_.exchange, std::move(request), body, std::move(sink));
  const Watchdog late(deadline, [&exchange] { exchange.abort(); });
  const auto failure = co_await attempt(send(*call_.services.dataPlane, exchange));
  if (failure && !late.fired()) throw Error(*failure);
  co_return !failure;
}

Task<> Client::tidy(std::string method, std::string path) const {
  const Sink discard = [](std::string_view /*bytes*/) {};
  InnerExchange exchange(call_.exchange, toManagement(method, path), "", discard);
  co_await attempt((*call_.services.management)(exchange));
}

http::RequestHead Client::withCredential(http::RequestHead request, std::string_view token) const {
  request.headers.add("Host", "localhost");
  request.headers.add("Authorization", fmt::format("Bearer {}", token));
  request.headers.add("Content-Type", kJson);
  return request;
}

http::RequestHead Client::toManagement(std::string method, std::string path) const {
  const http::Headers& outer = call_.exchange.request().headers;
  http::RequestHead request =
      withCredential({std::move(method), std::move(path)}, outer.bearerToken());
  request.headers.add("Idempotency-Key", newId("mcp_"));
  request.headers.add("Prefer", "wait=50");
  request.headers.add("X-Request-Id", requestIdOf(call_.exchange));
  for (const std::string_view hop : outer.list("X-Forwarded-For")) {
    request.headers.add("X-Forwarded-For", hop);
  }
  return request;
}

Task<std::string> Client::fetch(std::string method, std::string path, std::string_view body) const {
  std::string answer;
  const Sink collect = [&answer](std::string_view bytes) { answer += bytes; };
  InnerExchange exchange(call_.exchange, toManagement(method, path), body, collect);
  co_await send(*call_.services.management, exchange);
  co_return answer;
}

Task<> Client::send(const http::Handler& handler, InnerExchange& exchange) const {
  if (call_.exchange.hungUp()) throw Error(Code::Conflict, "the call was cancelled");
  const auto watch = call_.exchange.onHangUp([&exchange] { exchange.abort(); });
  co_await handler(exchange);
  if (exchange.hungUp()) throw Error(Code::ServiceUnavailable, "the answer broke off");
  if (exchange.status() / 100 != 2) throw refusalOf(exchange);
}

}  // namespace sandlot::api::mcp
