// The management API's side of sessions. Those for processes are made in commands.cc.

#include <fmt/format.h>

#include "api/native/handlers.h"
#include "api/native/requests.h"
#include "api/native/session_json.h"
#include "api/paging.h"
#include "base/text.h"
#include "control/sessions/port.h"
#include "control/sessions/process.h"
#include "control/sessions/watch.h"

namespace sandlot::api::native {
namespace {

using control::PortProtocol;
using store::SessionKind;

Task<Reply> create(const Call& call, SessionKind kind, json::object (*read)(const Field&)) {
  const std::string id = call.sandboxId();
  const json::value body = co_await call.readJson();
  const json::object request = read(Field(body));
  const store::IdempotencyKey key = call.key(request);
  const auto issued = co_await call.services.sessions.create(call.caller, id, kind, request, key);
  co_return jsonReply(201, sessionJson(issued));
}

json::object terminalRequest(const Field& body) { return control::toRequest(readTerminal(body)); }

json::object watchRequest(const Field& body) {
  link::WatchOptions options{.path = body["path"].nonEmptyText(4096)};
  if (const Field recursive = body["recursive"]) options.recursive = recursive.boolean();
  return control::toRequest(options);
}

json::object targetRequest(const Field& body, PortProtocol protocol) {
  const auto port = static_cast<uint16_t>(body["port"].integer(1, UINT16_MAX));
  return control::toRequest(control::PortTarget{port, protocol});
}

json::object portRequest(const Field& body) {
  static constexpr auto kProtocols = enumNames<PortProtocol>("http", "tcp");
  return targetRequest(body, body["protocol"].choice(kProtocols));
}

json::object protocolRequest(const Field& body) {
  static constexpr auto kProtocols = enumNames<size_t>("cdp");
  body["protocol"].choice(kProtocols);
  return targetRequest(body, PortProtocol::Cdp);
}

std::optional<SessionKind> wantedKind(const Call& call) {
  const auto name = call.exchange.target().parameter("kind");
  if (!name) return std::nullopt;
  if (const auto kind = store::kSessionKindNames.find(*name)) return kind;
  throw Error(Code::InvalidRequest, fmt::format("kind is {}, and must be one of {}", quote(*name),
                                                fmt::join(store::kSessionKindNames.names, ", ")))
      .with("field", "kind");
}

}  // namespace

Task<Reply> createTerminalSession(const Call& call) {
  return create(call, SessionKind::Terminal, terminalRequest);
}

Task<Reply> createFileWatchSession(const Call& call) {
  return create(call, SessionKind::FileWatch, watchRequest);
}

Task<Reply> createPortSession(const Call& call) {
  return create(call, SessionKind::Port, portRequest);
}

Task<Reply> createProtocolSession(const Call& call) {
  return create(call, SessionKind::Protocol, protocolRequest);
}

Task<Reply> listSessions(const Call& call) {
  const std::string id = call.sandboxId();
  Page page(call, id + "/sessions");
  const auto kind = wantedKind(call);
  const auto found =
      co_await call.services.sessions.list(call.caller, id, kind, page.after(), page.wanted());
  for (const store::Session& session : found) page.add(session.id, sessionJson(session));
  co_return page.finish();
}

Task<Reply> getSession(const Call& call) {
  const std::string sandboxId = call.sandboxId();
  const std::string id = call.sessionId();
  const auto session = co_await call.services.sessions.get(call.caller, sandboxId, id);
  co_return jsonReply(200, sessionJson(session));
}

Task<Reply> revokeSession(const Call& call) {
  const std::string sandboxId = call.sandboxId();
  const std::string id = call.sessionId();
  const auto session = co_await call.services.sessions.revoke(call.caller, sandboxId, id);
  co_return jsonReply(200, sessionJson(session));
}

}  // namespace sandlot::api::native
