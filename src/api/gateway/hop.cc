#include "api/gateway/hop.h"

#include "api/gateway/repeatable.h"
#include "api/proxy/relaying.h"
#include "api/proxy/splice.h"
#include "base/log.h"

namespace sandlot::api::gateway {
namespace {

// How long the rest of a body may take once the answer is complete.
constexpr Duration kBodyWindUpTime = 30s;
// How long a node may leave the body of a client that has hung up unread.
constexpr Duration kStallPatience = 3s;

// A body that is too large to keep stays with the client until the node asks for it. So the request
// can still go elsewhere after a bounce.
bool needsInvitation(const http::Exchange& exchange) {
  const auto length = exchange.bodyLength();
  if (length == 0) return false;
  return !length || *length > kMaxKeptBodyBytes ||
         exchange.request().headers.lists("Expect", "100-continue");
}

bool isEndless(const http::ResponseHead& head) {
  const std::string type = head.headers.mediaType();
  return head.status == 101 || type == "text/event-stream" ||
         type.starts_with("application/connect+");
}

}  // namespace

Hop::Hop(http::Exchange& exchange, Envelope envelope)
    : exchange_(exchange),
      envelope_(std::move(envelope)),
      upgrading_(proxy::asksForUpgrade(exchange)),
      awaitsInvitation_(needsInvitation(exchange)) {}

Task<Outcome> Hop::run(std::shared_ptr<http::Client> node) {
  const auto failure = co_await attempt(sendHead(*node));
  if (failure) {
    log::debug("cannot reach {}: {}", nodeId(), failure->what());
    const int cause = failure->systemError();
    co_return cause == EPIPE || cause == ECONNRESET ? Outcome::Unheard : Outcome::Unreachable;
  }
  call_->onInterim([this](int status) { hearInterim(status); });
  hangUpWatch_ = exchange_.onHangUp([this] { hearHangUp(); });
  silence_.emplace(after(kNodePatience), [this] {
    outcome_ = Outcome::Silent;
    call_->abort();
  });
  std::vector<Task<>> halves;
  halves.push_back(sendBody());
  halves.push_back(answer());
  co_await allOf(std::move(halves));
  if (badBody_ && exchange_.status() == 0) throw Error(*badBody_);
  co_return outcome_;
}

void Hop::cut() {
  exchange_.abort();
  if (call_) call_->abort();
}

Task<> Hop::sendHead(http::Client& node) {
  http::RequestHead request = exchange_.request();
  proxy::keepEndToEnd(request.headers, upgrading_);
  request.headers.remove("Expect");
  if (awaitsInvitation_) request.headers.add("Expect", "100-continue");
  // Or the node's own address would be put in.
  if (!request.headers.find("Host")) request.headers.add("Host", "");
  envelope_.putInto(request.headers);
  call_ = co_await node.start(request, exchange_.bodyLength());
}

void Hop::hearInterim(int status) {
  silence_.reset();
  outcome_ = Outcome::Answered;
  if (status != 100) return;
  awaitsInvitation_ = false;
  changed_.notify();
}

// What the client sent before it hung up still counts, and it may still be waiting for the answer.
void Hop::hearHangUp() {
  if (bodySent_) return call_->hangUp();
  expectProgress();
}

void Hop::expectProgress() {
  stall_.emplace(after(kStallPatience), [this] { cut(); });
}

Task<> Hop::sendBody() {
  while (awaitsInvitation_ && !bodyUnwanted_) co_await changed_.wait();
  // A node that has stopped reading may still have answered.
  co_await attempt(copyBody());
  if (stall_ && bodySent_) call_->hangUp();
  stall_.reset();
}

Task<> Hop::copyBody() {
  std::vector<char> buffer(exchange_.bodyLength() == 0 ? 0 : proxy::kBufferBytes);
  while (!buffer.empty()) {
    if (bodyUnwanted_) co_return;
    size_t count = 0;
    try {
      count = co_await exchange_.read(buffer);
    } catch (const Error& error) {
      badBody_ = error;
      co_return call_->abort();
    }
    if (count == 0) break;
    co_await call_->write(std::string_view(buffer.data(), count));
    if (stall_) expectProgress();
  }
  co_await call_->end();
  bodySent_ = true;
}

Task<> Hop::answer() {
  const auto failure = co_await attempt(relayResponse());
  silence_.reset();
  hangUpWatch_.reset();
  // The node may have acted, so the client must not be told that it is safe to try again.
  const bool brokeOff = failure && outcome_ == Outcome::Answered;
  if (brokeOff && (!badBody_ || exchange_.status() != 0)) exchange_.abort();
  bodyUnwanted_ = failure || outcome_ != Outcome::Answered || awaitsInvitation_ ||
                  exchange_.responseHeaders().lists("Connection", "close");
  if (failure || (bodyUnwanted_ && !bodySent_)) call_->abort();
  changed_.notify();
  if (!bodySent_) windUp_.emplace(after(kBodyWindUpTime), [this] { cut(); });
}

Task<> Hop::relayResponse() {
  http::ResponseHead head = co_await call_->response();
  // What a server refuses by itself, such as a head that is too long, it does not acknowledge.
  hearInterim(head.status);
  if (head.headers.get(kBounceHeader) == envelope_.receipt) {
    outcome_ = Outcome::Bounced;
    co_return;
  }
  isStream_ = isEndless(head);
  const bool refusesBody = !bodySent_ && head.headers.lists("Connection", "close");
  const auto length = proxy::adoptHead(exchange_, head);
  if (head.status == 101) co_return co_await relayUpgrade();
  if (refusesBody) exchange_.responseHeaders().set("Connection", "close");
  co_await exchange_.begin(head.status, length);
  co_await proxy::relayBody(*call_, exchange_);
}

Task<> Hop::relayUpgrade() {
  hangUpWatch_.reset();
  const auto client = co_await exchange_.switchProtocols();
  const auto node = call_->takeOver();
  co_await proxy::splice(exchange_, client, node);
}

}  // namespace sandlot::api::gateway
