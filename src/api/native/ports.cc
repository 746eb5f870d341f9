#include "control/ports.h"

#include <fmt/format.h>

#include "api/e2b/destination.h"
#include "api/json_reader.h"
#include "api/native/handlers.h"
#include "base/text.h"

namespace sandlot::api::native {
namespace {

using store::Visibility;

uint16_t portOf(const Call& call) {
  const std::string& text = call.parameters.at("port");
  const uint16_t port = parseNumber<uint16_t>(text).value_or(0);
  if (port == 0) {
    throw Error(Code::InvalidRequest, quote(text) + " is not a port from 1 to 65535")
        .with("field", "port");
  }
  if (port == e2b::kEnvdPort) {
    throw Error(
        Code::InvalidRequest,
        text + " is where E2B's clients reach Sandlot itself; use another port, or a port session")
        .with("field", "port");
  }
  return port;
}

std::string previewUrl(const Call& call, const store::Exposure& exposure) {
  std::string_view domain = call.services.domain;
  // Port 443 without TLS of our own means that a proxy stands in front.
  const bool secure = call.exchange.secure() || domain.ends_with(":443");
  if (domain.ends_with(secure ? ":443" : ":80")) domain = domain.substr(0, domain.rfind(':'));
  return fmt::format("{}://{}-{}.{}", secure ? "https" : "http", exposure.port,
                     e2b::toE2bId(exposure.sandboxId), domain);
}

json::object toJson(const Call& call, const store::Exposure& exposure) {
  json::object record{{"port", exposure.port},
                      {"protocol", "tcp"},
                      {"visibility", store::kVisibilityNames[exposure.visibility]},
                      {"desired_state", store::kPortStateNames[exposure.state]},
                      {"apply_state", "applied"},
                      {"last_error", nullptr},
                      {"last_bridge_status", nullptr},
                      {"last_applied_bridge_generation", nullptr},
                      {"last_observed_at", nullptr},
                      {"preview_url", nullptr},
                      {"traffic_access_token", nullptr},
                      {"created_at", formatTime(exposure.createdAt)},
                      {"updated_at", formatTime(exposure.updatedAt)}};
  if (exposure.state == store::PortState::Closed) return record;
  record["preview_url"] = previewUrl(call, exposure);
  if (exposure.visibility == Visibility::Private) {
    record["traffic_access_token"] = e2b::trafficToken(call.services, exposure.sandboxId);
  }
  return record;
}

Reply exposureReply(const Call& call, const store::Exposure& exposure) {
  json::object answer;
  answer["exposure"] = toJson(call, exposure);
  return jsonReply(200, answer);
}

Visibility readVisibility(const Field& body) {
  static constexpr auto kProtocols = enumNames<size_t>("tcp");
  if (const Field protocol = body["protocol"]) protocol.choice(kProtocols);
  const Field visibility = body["visibility"];
  return visibility ? visibility.choice(store::kVisibilityNames) : Visibility::Private;
}

}  // namespace

Task<Reply> listPorts(const Call& call) {
  const std::string id = call.sandboxId();
  const auto found = co_await call.services.ports.list(call.caller, id);
  json::array exposures;
  for (const store::Exposure& exposure : found) exposures.push_back(toJson(call, exposure));
  json::object answer;
  answer["exposures"] = std::move(exposures);
  co_return jsonReply(200, answer);
}

Task<Reply> openPort(const Call& call) {
  const std::string id = call.sandboxId();
  const uint16_t port = portOf(call);
  const json::value body = co_await call.readOptionalJson();
  const Visibility visibility = readVisibility(Field(body));
  const auto key = call.key({{"visibility", store::kVisibilityNames[visibility]}});
  const auto exposure = co_await call.services.ports.open(call.caller, id, port, visibility, key);
  co_return exposureReply(call, exposure);
}

Task<Reply> closePort(const Call& call) {
  const std::string id = call.sandboxId();
  const uint16_t port = portOf(call);
  const store::IdempotencyKey key = call.key();
  const auto exposure = co_await call.services.ports.close(call.caller, id, port, key);
  co_return exposureReply(call, exposure);
}

}  // namespace sandlot::api::native
