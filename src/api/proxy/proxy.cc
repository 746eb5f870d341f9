#include "api/proxy/proxy.h"

#include <fmt/format.h>

#include "api/e2b/destination.h"
#include "api/proxy/relaying.h"
#include "api/proxy/splice.h"
#include "api/proxy/tokens.h"
#include "base/watchdog.h"
#include "http/budget.h"
#include "http/client.h"
#include "http/connection.h"
#include "http/tls.h"
#include "link/host/ports.h"

namespace sandlot::api::proxy {
namespace {

constexpr size_t kMaxRewrittenBytes = 4 << 20;
// How long either side has to wind up once the answer is complete.
constexpr Duration kWindUpTime = 5s;

Task<std::shared_ptr<Stream>> handOver(std::shared_ptr<Stream> stream) { co_return stream; }

// One request, over a connection of its own.
class Relay {
 public:
  Relay(http::Exchange& exchange, Forwarding forwarding)
      : exchange_(exchange),
        forwarding_(std::move(forwarding)),
        upgrading_(asksForUpgrade(exchange)),
        hangUpWatch_(exchange.onHangUp([this] { dropGuest(); })) {}

  Task<> run(link::Agent agent) {
    const auto failure = co_await attempt(sendHead(agent));
    if (failure) co_return co_await fail(*failure);
    std::vector<Task<>> halves;
    halves.push_back(sendBody());
    halves.push_back(answer());
    co_await allOf(std::move(halves));
    // A server would log an abrupt close as a reset.
    spawn(http::closeGently(call_->takeOver(), kWindUpTime));
  }

 private:
  Task<> sendHead(const link::Agent& agent) {
    guest_ = co_await link::connectToPort(agent, forwarding_.port);
    if (exchange_.hungUp()) dropGuest();
    std::shared_ptr<Stream> stream = guest_;
    if (forwarding_.tls) {
      static const http::TlsContext context = http::unverifyingClientContext();
      const std::string name = "localhost";
      stream = co_await http::connectTls(stream, context, name);
    }
    http::RequestHead& request = forwarding_.request;
    keepEndToEnd(request.headers, upgrading_);
    request.headers.remove("Expect");
    http::Client client([stream] { return handOver(stream); },
                        fmt::format("localhost:{}", forwarding_.port));
    call_ = co_await client.start(request, exchange_.bodyLength());
  }

  // A guest that stops reading may still have answered, so the rest is then read and dropped.
  Task<> sendBody() {
    if (exchange_.bodyLength() == 0) co_return;
    std::vector<char> buffer(kBufferBytes);
    std::optional<Error> unwanted;
    try {
      while (true) {
        const size_t count = co_await exchange_.read(buffer);
        if (count == 0) break;
        const std::string_view bytes(buffer.data(), count);
        if (!unwanted) unwanted = co_await attempt(call_->write(bytes));
      }
      if (!unwanted) co_await attempt(call_->end());
    } catch (const Error& error) {
      badBody_ = error;
      dropGuest();
    }
  }

  Task<> answer() {
    const auto failure = co_await attempt(relayResponse());
    if (failure) {
      dropGuest();
      co_await fail(*failure);
    }
    windUp_.emplace(after(kWindUpTime), [this] {
      exchange_.abort();
      dropGuest();
    });
  }

  Task<> relayResponse() {
    http::ResponseHead head = co_await call_->response();
    const bool switching = head.status == 101 && upgrading_;
    if (!switching && (head.status < 200 || head.status > 599)) {
      throw Error(Code::InvalidRequest, fmt::format("the response has status {}", head.status));
    }
    if (forwarding_.rewrite && head.status == 200 && exchange_.method() != "HEAD") {
      exchange_.holding()->raiseTo(kMaxRewrittenBytes);
      const std::string original = co_await call_->readBody(kMaxRewrittenBytes);
      const std::string body = forwarding_.rewrite(original);
      adoptHead(exchange_, head);
      co_return co_await exchange_.respond(200, "", body);
    }
    const auto length = adoptHead(exchange_, head);
    if (switching) co_return co_await relayUpgrade();
    co_await exchange_.begin(head.status, length);
    co_await relayBody(*call_, exchange_);
  }

  Task<> relayUpgrade() {
    http::Headers& headers = exchange_.responseHeaders();
    if (!forwarding_.subprotocol.empty() && !headers.find("Sec-WebSocket-Protocol")) {
      headers.add("Sec-WebSocket-Protocol", forwarding_.subprotocol);
    }
    hangUpWatch_.reset();  // From here on, what the client sent before it left still counts.
    const auto client = co_await exchange_.switchProtocols();
    const auto guest = call_->takeOver();
    co_await splice(exchange_, client, guest);
  }

  Task<> fail(Error error) {
    if (exchange_.hungUp()) co_return exchange_.abort();
    Reply reply = badBody_ ? textReply(400, badBody_->what()) : forwarding_.onFailure(error);
    if (badBody_) exchange_.responseHeaders().set("Connection", "close");
    co_await attempt(send(exchange_, std::move(reply)));
  }

  void dropGuest() {
    if (guest_) guest_->close();
  }

  http::Exchange& exchange_;
  Forwarding forwarding_;
  bool upgrading_;
  std::shared_ptr<Stream> guest_;
  std::unique_ptr<http::Call> call_;
  std::optional<Error> badBody_;
  std::optional<Watchdog> windUp_;
  std::shared_ptr<void> hangUpWatch_;
};

}  // namespace

Forwarding prepare(const Services& services, const http::Exchange& exchange,
                   std::string_view sandboxId, uint16_t port) {
  const http::RequestHead& original = exchange.request();
  Forwarding forwarding{.port = port};
  forwarding.subprotocol = attachTokenInSubprotocols(original.headers);
  http::RequestHead& request = forwarding.request;
  request.method = original.method;
  request.target = original.target;
  if (!request.target.starts_with('/')) request.target = http::Url::parse(request.target).target;
  if (!request.target.starts_with('/')) request.target.insert(0, "/");
  request.headers = withoutTokens(original.headers, e2b::envdToken(services, sandboxId));
  request.headers.remove("E2b-Sandbox-Id");
  request.headers.remove("E2b-Sandbox-Port");
  if (exchange.secure()) request.headers.set("X-Forwarded-Proto", "https");
  return forwarding;
}

void maskHost(Forwarding& forwarding, std::string_view host) {
  http::Headers& headers = forwarding.request.headers;
  const std::string original(headers.get("Host"));
  if (!original.empty()) headers.set("X-Forwarded-Host", original);
  headers.set("Host", host);
}

Task<> forward(http::Exchange& exchange, link::Agent agent, Forwarding forwarding) {
  Relay relay(exchange, std::move(forwarding));
  co_await relay.run(std::move(agent));
}

}  // namespace sandlot::api::proxy
