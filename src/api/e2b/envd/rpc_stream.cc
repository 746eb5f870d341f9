#include "api/e2b/envd/rpc_stream.h"

#include "api/json_body.h"
#include "base/defer.h"
#include "base/text.h"

namespace sandlot::api::e2b::envd {
namespace {

constexpr size_t kReadSize = 32 << 10;
constexpr Duration kDefaultKeepAlive = 90s;

Duration keepAliveInterval(const http::Exchange& exchange) {
  const auto seconds = parseNumber<int32_t>(exchange.header("Keepalive-Ping-Interval"));
  return seconds && *seconds > 0 ? 1s * *seconds : kDefaultKeepAlive;
}

}  // namespace

Deadline RpcStream::deadline() {
  if (!deadline_) deadline_ = deadlineOf(exchange_);
  return *deadline_;
}

Task<std::optional<json::value>> RpcStream::receive() {
  std::vector<char> buffer;
  for (size_t arrived = 0;;) {
    if (const auto message = parser_.next()) {
      holdForParsing(exchange_, *message);
      co_return parseJson(*message);
    }
    buffer.resize(kReadSize);
    const size_t count = co_await exchange_.read(buffer);
    if (count == 0) break;
    arrived += count;
    holdForJsonBytes(exchange_, arrived);
    parser_.feed(std::string_view(buffer.data(), count));
  }
  requestEnded_ = true;
  parser_.finish();
  co_return std::nullopt;
}

Task<json::value> RpcStream::receiveOnly() {
  auto message = co_await receive();
  const auto another = co_await receive();
  if (!message || another) {
    throw Error(Code::InvalidRequest, "this method's request must be exactly one frame");
  }
  co_return std::move(*message);
}

Task<> RpcStream::send(std::string_view message) {
  if (responseEnded_ || exchange_.hungUp()) throw rpcError("canceled", "the call has ended");
  co_await write(FrameKind::Message, message);
}

Task<> RpcStream::end(const json::object& ending) {
  if (std::exchange(responseEnded_, true) || exchange_.hungUp()) co_return;
  const std::string payload = json::serialize(ending);
  co_await write(FrameKind::End, payload);
  co_await exchange_.end();
}

Task<> RpcStream::write(FrameKind kind, std::string_view payload) {
  const std::string frame = encodeFrame(kind, payload);
  lastSent_ = Deadline::clock::now();
  if (exchange_.status() == 0) {
    exchange_.responseHeaders().set("Content-Type", kContentType);
    // Or nginx, in front of the server, holds frames back.
    exchange_.responseHeaders().set("X-Accel-Buffering", "no");
    co_await exchange_.begin(200);
  }
  co_await exchange_.write(frame);
}

Task<> RpcStream::supervise(Task<> work, std::function<void()> cancel, std::string_view keepAlive) {
  deadline();
  const auto guard = exchange_.onHangUp(cancel);
  std::vector<Task<>> tasks;
  tasks.push_back(perform(std::move(work)));
  tasks.push_back(keepTime(cancel, keepAlive));
  co_await allOf(std::move(tasks));
}

Task<> RpcStream::perform(Task<> work) {
  const Defer announce([this] {
    workEnded_ = true;
    changed_.notify();
  });
  co_await std::move(work);
}

Task<> RpcStream::keepTime(const std::function<void()>& cancel, std::string_view keepAlive) {
  const Duration interval = keepAliveInterval(exchange_);
  Defer cancelWork(cancel);
  while (!workEnded_ && Deadline::clock::now() < deadline()) {
    const Deadline quietUntil = keepAlive.empty() ? kNever : lastSent_ + interval;
    if (Deadline::clock::now() >= quietUntil) {
      co_await send(keepAlive);
    } else {
      co_await changed_.wait(std::min(quietUntil, deadline()));
    }
  }
  if (workEnded_) co_return cancelWork.dismiss();
  // Cancelled only after this, so that a message that is being sent counts as delivered.
  json::object ending;
  ending["error"] = toRpcJson(deadlineExceeded());
  co_await end(ending);
  // Nothing else ends a read that waits.
  if (!requestEnded_) exchange_.abort();
}

}  // namespace sandlot::api::e2b::envd
