#include "api/gateway/repeatable.h"

namespace sandlot::api::gateway {

Task<size_t> RepeatableExchange::read(std::span<char> buffer) {
  if (position_ < kept_.size()) {
    const size_t count = kept_.copy(buffer.data(), buffer.size(), position_);
    position_ += count;
    co_return count;
  }
  const size_t count = co_await WrappedExchange::read(buffer);
  isWhole_ = isWhole_ && kept_.size() + count <= kMaxKeptBodyBytes;
  if (isWhole_) {
    kept_.append(buffer.data(), count);
  } else {
    std::string().swap(kept_);
  }
  position_ = kept_.size();
  co_return count;
}

Task<std::string> RepeatableExchange::readBody(size_t limit) {
  if (bodyLength().value_or(0) > limit) throw http::tooLarge("the body", limit);
  std::string body;
  std::vector<char> buffer(16 * 1024);
  while (true) {
    const size_t count = co_await read(buffer);
    if (count == 0) co_return body;
    if (body.size() + count > limit) throw http::tooLarge("the body", limit);
    body.append(buffer.data(), count);
  }
}

bool RepeatableExchange::rewind() {
  position_ = 0;
  responseHeaders() = {};
  return isWhole_;
}

}  // namespace sandlot::api::gateway
