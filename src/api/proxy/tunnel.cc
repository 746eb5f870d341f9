#include "api/proxy/tunnel.h"

#include "api/proxy/splice.h"
#include "base/watchdog.h"

namespace sandlot::api::proxy {
namespace {

namespace close_code = http::close_code;

// How long the guest may be silent while it takes the last bytes of a client that has gone.
constexpr Duration kTunnelWindUpTime = 10s;

class Tunnel {
 public:
  Tunnel(std::shared_ptr<http::WebSocket> socket, std::shared_ptr<Stream> guest, bool halfClose)
      : socket_(std::move(socket)), guest_(std::move(guest)), halfClose_(halfClose) {}

  Task<> run(http::Exchange& exchange) {
    const auto watch = exchange.onHangUp([this] { windUp(); });
    std::vector<Task<>> directions;
    directions.push_back(closingOnFailure(toGuest()));
    directions.push_back(closingOnFailure(toClient()));
    co_await allOf(std::move(directions));
  }

 private:
  Task<> toGuest() {
    while (true) {
      const auto message = co_await socket_->read();
      if (!message) break;
      if (!message->binary || (inputEnded_ && !message->data.empty())) {
        co_await socket_->close(close_code::kUnsupportedData,
                                "send binary messages, and none after the empty one");
        co_return guest_->close();
      }
      if (halfClose_ && message->data.empty()) {
        endInput();
        if (outputEnded_) co_await socket_->close();
      }
      co_await guest_->write(message->data);
      if (windUp_) windUp();
    }
    if (halfClose_ && !inputEnded_) co_return guest_->close();
    endInput();
    windUp();
  }

  Task<> toClient() {
    std::vector<char> buffer(kBufferBytes);
    while (true) {
      const size_t count = co_await guest_->read(buffer);
      if (count == 0) break;
      co_await socket_->sendBinary(std::string_view(buffer.data(), count));
    }
    if (halfClose_) co_await socket_->sendBinary(std::string_view());
    outputEnded_ = true;
    if (inputEnded_ || !halfClose_) co_await socket_->close();
  }

  Task<> closingOnFailure(Task<> direction) {
    const auto failure = co_await attempt(std::move(direction));
    if (!failure) co_return;
    guest_->close();
    co_await socket_->close(close_code::kInternalError, "the connection in the sandbox was reset");
  }

  void endInput() {
    if (!std::exchange(inputEnded_, true)) guest_->finish();
  }

  void windUp() {
    windUp_.emplace(after(kTunnelWindUpTime), [this] { guest_->close(); });
  }

  std::shared_ptr<http::WebSocket> socket_;
  std::shared_ptr<Stream> guest_;
  bool halfClose_;
  bool inputEnded_ = false;
  bool outputEnded_ = false;
  std::optional<Watchdog> windUp_;
};

}  // namespace

Task<> tunnel(http::Exchange& exchange, std::shared_ptr<http::WebSocket> socket,
              std::shared_ptr<Stream> guest, bool halfClose) {
  Tunnel both(std::move(socket), std::move(guest), halfClose);
  co_await both.run(exchange);
}

}  // namespace sandlot::api::proxy
