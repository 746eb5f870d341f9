#include "api/mcp/inner_exchange.h"

#include <boost/asio/post.hpp>

namespace sandlot::api::mcp {
namespace {

constexpr size_t kMaxRefusalBytes = 16 << 10;

}  // namespace

InnerExchange::InnerExchange(const http::Exchange& outer, http::RequestHead request,
                             std::string_view body, Sink sink)
    : outer_(outer),
      request_(std::move(request)),
      target_(http::Target::parse(request_.target)),
      unread_(body),
      length_(body.size()),
      sink_(std::move(sink)) {
  request_.headers.set("Content-Length", std::to_string(length_));
}

Task<size_t> InnerExchange::read(std::span<char> buffer) {
  requireOpen();
  const size_t count = unread_.copy(buffer.data(), buffer.size());
  unread_.remove_prefix(count);
  co_return count;
}

Task<std::string> InnerExchange::readBody(size_t limit) {
  requireOpen();
  if (length_ > limit) throw http::tooLarge("the body", limit);
  co_return std::string(std::exchange(unread_, std::string_view()));
}

Task<> InnerExchange::respond(int status, std::string_view /*contentType*/, std::string_view body) {
  co_await begin(status, body.size());
  co_await write(body);
}

Task<> InnerExchange::begin(int status, std::optional<uint64_t> /*length*/) {
  requireOpen();
  status_ = status;
  co_return;
}

Task<> InnerExchange::write(std::string_view bytes) {
  requireOpen();
  if (status_ / 100 == 2) {
    sink_(bytes);
  } else {
    refusal_ += bytes.substr(0, kMaxRefusalBytes - refusal_.size());
  }
  co_return;
}

void InnerExchange::abort() {
  aborted_ = true;
  boost::asio::post(loopExecutor(), [listeners = std::exchange(listeners_, {})] {
    for (const auto& listener : listeners) {
      if (const auto action = listener.lock()) (*action)();
    }
  });
}

std::shared_ptr<void> InnerExchange::onHangUp(std::function<void()> action) {
  const auto listener = std::make_shared<std::function<void()>>(std::move(action));
  listeners_.push_back(listener);
  if (aborted_) abort();
  return listener;
}

std::shared_ptr<Stream> InnerExchange::takeOver() {
  throw Error(Code::Internal, "a tool's request cannot switch protocols");
}

void InnerExchange::requireOpen() const {
  if (aborted_) throw Error(Code::ServiceUnavailable, "the tool's request was cut");
}

}  // namespace sandlot::api::mcp
