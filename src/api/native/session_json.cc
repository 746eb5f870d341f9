#include "api/native/session_json.h"

#include "control/sessions/port.h"
#include "control/sessions/watch.h"

namespace sandlot::api::native {
namespace {

json::object attachJson(const control::IssuedSession& issued) {
  const std::string base = "/v1/sessions/" + issued.session.id;
  const bool isForPort = store::isForPort(issued.session.kind);
  json::array transports{"first_frame", "sec_websocket_protocol", "authorization_header"};
  if (isForPort) transports.erase(transports.begin());
  json::object attach{{"url", base + (isForPort ? "/proxy" : "/attach")},
                      {"events_url", nullptr},
                      {"token", issued.token},
                      {"expires_at", formatTime(issued.session.tokenExpiresAt)},
                      {"token_transport", transports}};
  if (store::hasEventStream(issued.session.kind)) attach["events_url"] = base + "/events";
  return attach;
}

json::object withCommonFields(json::object record, const store::Session& session) {
  record["sandbox_id"] = session.sandboxId;
  record["state"] = store::kSessionStateNames[session.state];
  record["created_at"] = formatTime(session.createdAt);
  record["updated_at"] = formatTime(session.updatedAt);
  record["expires_at"] = formatTime(session.expiresAt);
  return record;
}

}  // namespace

json::object sessionJson(const store::Session& session) {
  const std::string kind(store::kSessionKindNames[session.kind]);
  json::object record{{"id", session.id},
                      {"kind", kind},
                      {"reconnect_count", std::max<int64_t>(session.attaches - 1, 0)},
                      {"last_reconnect_reason", nullptr},
                      {"scopes", json::array(1, json::value(kind + ":connect"))},
                      {"target_port", nullptr},
                      {"target_protocol", nullptr},
                      {"target_path", nullptr},
                      {"attach", nullptr}};
  if (const auto target = control::portTargetOf(session)) {
    record["target_port"] = target->port;
    record["target_protocol"] = control::kPortProtocolNames[target->protocol];
    record["reconnect_count"] = 0;
  }
  if (const auto watch = control::watchOf(session)) record["target_path"] = watch->path;
  return withCommonFields(std::move(record), session);
}

json::object sessionJson(const control::IssuedSession& issued) {
  json::object record = sessionJson(issued.session);
  record["attach"] = attachJson(issued);
  return record;
}

json::object commandHandleJson(const control::IssuedSession& issued) {
  const std::string& id = issued.session.id;
  return withCommonFields({{"session_id", id}, {"process_id", id}, {"attach", attachJson(issued)}},
                          issued.session);
}

}  // namespace sandlot::api::native
