#pragma once

#include <memory>

#include "http/client.h"
#include "http/exchange.h"

namespace sandlot::http {

namespace close_code {
inline constexpr uint16_t kNormal = 1000;
inline constexpr uint16_t kUnsupportedData = 1003;
inline constexpr uint16_t kAbnormal = 1006;  // Never sent: the connection ended without a code.
inline constexpr uint16_t kPolicyViolation = 1008;
inline constexpr uint16_t kTooBig = 1009;
inline constexpr uint16_t kInternalError = 1011;
inline constexpr uint16_t kRestarting = 1012;
}  // namespace close_code

struct WebSocketOptions {
  std::string subprotocol;           // The one that a server names, or that a client offers.
  size_t maxMessageBytes = 4 << 20;  // A longer one closes the socket with kTooBig.
};

// One task reads; any number may send or close. Pings are answered while a read waits.
class WebSocket {
 public:
  struct Message {
    std::string data;
    bool binary = false;
  };

  static bool isRequested(const Exchange& exchange);
  // Throws Code::InvalidRequest, with nothing sent, if the request is not a valid handshake. The
  // connection is closed when the handler returns.
  static Task<std::shared_ptr<WebSocket>> accept(Exchange& exchange, WebSocketOptions options);
  // A refusal throws an Error with the details "status" and "body".
  static Task<std::shared_ptr<WebSocket>> connect(Client& client, RequestHead request,
                                                  WebSocketOptions options);

  virtual ~WebSocket() = default;

  // Empty once the socket has ended, in whatever way; see closeCode().
  virtual Task<std::optional<Message>> read() = 0;
  // In place of WebSocketOptions::maxMessageBytes, for the reads that follow.
  virtual void limitMessages(size_t bytes) = 0;
  // These return once the connection has taken the message, and throw if it has ended.
  virtual Task<> sendText(std::string_view text) = 0;
  virtual Task<> sendBinary(std::string_view bytes) = 0;
  // Sends the code after earlier messages and gives the peer five seconds to agree. A server that
  // ends normally gives a client time to read what it was sent. Never throws.
  virtual Task<> close(uint16_t code = close_code::kNormal, std::string_view reason = {}) = 0;
  // Cuts the connection. Waiting reads and sends end.
  virtual void abort() = 0;

  // The peer's.
  virtual uint16_t closeCode() const = 0;
  virtual const std::string& subprotocol() const = 0;
};

}  // namespace sandlot::http
