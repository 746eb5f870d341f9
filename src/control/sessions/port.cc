#include "control/sessions/port.h"

namespace sandlot::control {

json::object toRequest(const PortTarget& target) {
  return {{"port", target.port}, {"protocol", kPortProtocolNames[target.protocol]}};
}

std::optional<PortTarget> portTargetOf(const store::Session& session) {
  if (!store::isForPort(session.kind)) return std::nullopt;
  const json::value request = session.request;
  return PortTarget{get<uint16_t>(request, "port"),
                    kPortProtocolNames.find(getText(request, "protocol")).value()};
}

Task<> servePort(store::Database& database, std::shared_ptr<Attachment> attachment) {
  const std::string& id = attachment->sessionId();
  auto session = co_await database.read(
      [&](store::Transaction& transaction) { return store::findSession(transaction, id); });
  // Only the first connection is worth a write.
  if (session && session->state == store::SessionState::Pending) {
    session = co_await recordAttach(database, *attachment);
  }
  if (!session || session->state == store::SessionState::Revoked) {
    co_return attachment->close(event::CloseReason::Revoked);
  }
  attachment->markStarted([] {});
  co_await attachment->ended();
}

}  // namespace sandlot::control
