#include "http/connection.h"

#include "base/watchdog.h"

namespace sandlot::http {
namespace {

constexpr size_t kSmallRead = 4 * 1024;
constexpr size_t kLargeRead = 64 * 1024;

}  // namespace

Task<size_t> Connection::read(std::span<char> buffer) {
  if (buffered().empty()) co_return co_await stream_->read(buffer);
  const size_t count = buffered().copy(buffer.data(), buffer.size());
  consume(count);
  co_return count;
}

// Only connections that fill their buffer get a large one.
void Connection::makeRoom() {
  const size_t wanted = !buffer_.empty() && end_ == buffer_.size() ? kLargeRead : kSmallRead;
  if (begin_ > 0) std::copy(buffer_.data() + begin_, buffer_.data() + end_, buffer_.data());
  end_ -= std::exchange(begin_, 0);
  if (buffer_.size() < end_ + wanted) buffer_.resize(end_ + wanted);
}

void Connection::shrink() {
  if (filling_ || begin_ != end_ || buffer_.size() <= kSmallRead) return;
  buffer_ = std::vector<char>();
  begin_ = end_ = 0;
}

Task<bool> Connection::fill() {
  if (filling_) {
    co_await filled_.wait();
    co_return !ended_;
  }
  if (ended_) co_return false;
  makeRoom();
  filling_ = true;
  try {
    const size_t count = co_await stream_->read(std::span(buffer_).subspan(end_));
    end_ += count;
    ended_ = count == 0;
  } catch (const Error&) {
    ended_ = broken_ = true;
  }
  filling_ = false;
  filled_.notify();
  co_return !ended_;
}

std::shared_ptr<void> closeAfter(std::shared_ptr<Stream> stream, Duration time) {
  return std::make_shared<Watchdog>(after(time), [stream = std::move(stream)] { stream->close(); });
}

Task<> discardInput(Stream& stream) {
  std::vector<char> buffer(kSmallRead * 4);
  while (co_await stream.read(buffer) > 0) {
  }
}

Task<> closeGently(std::shared_ptr<Stream> stream, Duration time) {
  const auto limit = closeAfter(stream, time);
  stream->finish();
  co_await attempt(discardInput(*stream));
  stream->close();
}

}  // namespace sandlot::http
