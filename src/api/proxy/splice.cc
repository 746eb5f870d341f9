#include "api/proxy/splice.h"

#include "base/watchdog.h"

namespace sandlot::api::proxy {
namespace {

constexpr Duration kHalfOpenPatience = 10s;

class Splice {
 public:
  Splice(std::shared_ptr<Stream> client, std::shared_ptr<Stream> guest)
      : client_(std::move(client)), guest_(std::move(guest)) {}

  Task<> run(http::Exchange& exchange) {
    // While the guest is not reading, nothing else would notice that the client has gone.
    const auto watch = exchange.onHangUp([this] { startCountdown(); });
    std::vector<Task<>> directions;
    directions.push_back(carry(*client_, *guest_));
    directions.push_back(carry(*guest_, *client_));
    co_await allOf(std::move(directions));
  }

 private:
  Task<> carry(Stream& from, Stream& to) {
    std::vector<char> buffer(kBufferBytes);
    try {
      while (true) {
        const size_t count = co_await from.read(buffer);
        if (count == 0) break;
        co_await to.write(std::string_view(buffer.data(), count));
        if (countdown_) startCountdown();
      }
      to.finish();
      startCountdown();
    } catch (const Error&) {
      closeBoth();
    }
  }

  void startCountdown() {
    countdown_.emplace(after(kHalfOpenPatience), [this] { closeBoth(); });
  }

  void closeBoth() {
    client_->close();
    guest_->close();
  }

  std::shared_ptr<Stream> client_;
  std::shared_ptr<Stream> guest_;
  std::optional<Watchdog> countdown_;
};

}  // namespace

Task<> splice(http::Exchange& exchange, std::shared_ptr<Stream> client,
              std::shared_ptr<Stream> guest) {
  Splice both(std::move(client), std::move(guest));
  co_await both.run(exchange);
}

}  // namespace sandlot::api::proxy
