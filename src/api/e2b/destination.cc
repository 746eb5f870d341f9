#include "api/e2b/destination.h"

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/ids.h"
#include "base/text.h"

namespace sandlot::api::e2b {
namespace {

constexpr std::string_view kIdPrefix = "sbx_";
constexpr size_t kIdDigits = 32;

std::string_view withoutPort(std::string_view authority) {
  return authority.substr(0, authority.find(':'));
}

std::optional<uint16_t> parsePort(std::string_view text) {
  const auto port = parseNumber<uint16_t>(text);
  return port == 0 ? std::nullopt : port;
}

std::optional<Destination> fromHost(std::string_view authority, std::string_view domain) {
  const std::string host = lowerCase(withoutPort(authority));
  const size_t dot = host.find('.');
  const size_t dash = host.find('-');
  if (dot == std::string::npos || dash > dot) return std::nullopt;
  const auto port = parsePort(std::string_view(host).substr(0, dash));
  if (!port) return std::nullopt;
  const std::string id = host.substr(dash + 1, dot - dash - 1);
  Destination destination{id, fromE2bId(id), *port};
  // The server's own name may have this form too, as in 10-0-0-1.example.com.
  if (destination.sandboxId.empty() && host.substr(dot + 1) != lowerCase(withoutPort(domain))) {
    return std::nullopt;
  }
  return destination;
}

std::string derivedToken(const Services& services, std::string_view purpose,
                         std::string_view sandboxId) {
  return toHex(hmacSha256(services.secret, fmt::format("{}\n{}", purpose, sandboxId)));
}

const store::Sandbox& requireReachable(const Services& services, const Destination& destination) {
  const store::Sandbox* sandbox = services.sandboxes.findReachable(destination.sandboxId);
  if (sandbox == nullptr) throw sandboxNotFound(destination);
  return *sandbox;
}

std::string_view errorCodeOf(Code code) {
  switch (code) {
    case Code::IdempotencyConflict: return "idempotency_request_mismatch";
    case Code::CapacityUnavailable: return "sandbox_capacity_unavailable";
    default: return {};
  }
}

}  // namespace

std::string toE2bId(std::string_view sandboxId) {
  std::string digits(sandboxId.substr(kIdPrefix.size()));
  std::erase(digits, '-');
  return digits;
}

std::string fromE2bId(std::string_view e2bId) {
  if (e2bId.size() != kIdDigits) return {};
  std::string id =
      fmt::format("{}{}-{}-{}-{}-{}", kIdPrefix, e2bId.substr(0, 8), e2bId.substr(8, 4),
                  e2bId.substr(12, 4), e2bId.substr(16, 4), e2bId.substr(20));
  return isId(id, kIdPrefix) ? id : std::string();
}

std::optional<Destination> destinationOf(const Services& services, const http::Exchange& exchange) {
  return destinationOf(exchange.request().headers, services.domain);
}

std::optional<Destination> destinationOf(const http::Headers& headers, std::string_view domain) {
  const std::string_view id = headers.get("E2b-Sandbox-Id");
  if (id.empty()) return fromHost(headers.get("Host"), domain);
  const std::string_view portText = headers.get("E2b-Sandbox-Port");
  const auto port = parsePort(portText);
  if (!port) {
    throw Error(
        Code::InvalidRequest,
        fmt::format("E2b-Sandbox-Port is {}, and must be a port from 1 to 65535", quote(portText)));
  }
  return Destination{std::string(id), fromE2bId(id), *port};
}

std::string envdToken(const Services& services, std::string_view sandboxId) {
  return derivedToken(services, "envd", sandboxId);
}

std::string trafficToken(const Services& services, std::string_view sandboxId) {
  return derivedToken(services, "traffic", sandboxId);
}

std::vector<SandboxToken> allEnvdTokens(const Services& services) {
  std::vector<SandboxToken> tokens;
  for (const std::string& id : services.sandboxes.ids()) {
    tokens.push_back({{toE2bId(id), id, kEnvdPort}, envdToken(services, id)});
  }
  return tokens;
}

Refusal sandboxNotFound(const Destination& destination) {
  return {502,
          Error(Code::NotFound, "The sandbox was not found").with("sandboxId", destination.e2bId)};
}

Refusal portNotOpen(const Destination& destination) {
  return {502, Error(Code::ServiceUnavailable, "The sandbox is running but port is not open")
                   .with("sandboxId", destination.e2bId)
                   .with("port", std::to_string(destination.port))};
}

store::Inbound inboundOf(const Services& services, const Destination& destination) {
  return requireReachable(services, destination).inbound;
}

Task<control::Access> reach(const Services& services, Destination destination, control::Use use) {
  const control::Caller owner{requireReachable(services, destination).organizationId};
  try {
    co_return co_await services.sandboxes.access(
        owner, destination.sandboxId, after(control::kArrivalPatience), /*mayWake=*/true, use);
  } catch (const Error& error) {
    // A conflict is a sandbox that stopped or was deleted before it could be woken.
    if (error.code() != Code::NotFound && error.code() != Code::Conflict &&
        !control::isNotRunning(error))
      throw;
    throw sandboxNotFound(destination);
  }
}

Reply failure(http::Exchange& exchange, const Refusal& refusal) {
  noteFailure(exchange, refusal);
  const int status = refusal.status();
  json::object body{{"code", status}, {"message", validUtf8(refusal.what())}};
  if (const auto code = errorCodeOf(refusal.code()); !code.empty()) body["error_code"] = code;
  if (const auto id = refusal.detail("sandboxId"); !id.empty()) body["sandboxId"] = validUtf8(id);
  if (const auto port = parsePort(refusal.detail("port"))) body["port"] = *port;
  return jsonReply(status, body);
}

}  // namespace sandlot::api::e2b
