#pragma once

#include "control/sessions/attachment.h"

// Sessions of the kinds "port" and "protocol". Each proxied connection is one attachment.
namespace sandlot::control {

enum class PortProtocol { Http, Tcp, Cdp };
inline constexpr auto kPortProtocolNames = enumNames<PortProtocol>("http", "tcp", "cdp");

struct PortTarget {
  uint16_t port = 0;
  PortProtocol protocol = PortProtocol::Http;
};

json::object toRequest(const PortTarget& target);
// Empty for a session of another kind.
std::optional<PortTarget> portTargetOf(const store::Session& session);

// Has no events: it checks that the session stands, and lasts until the attachment closes.
Task<> servePort(store::Database& database, std::shared_ptr<Attachment> attachment);

}  // namespace sandlot::control
