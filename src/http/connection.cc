#include "http/connection.h"

#include <boost/asio/steady_timer.hpp>

namespace sandlot::http {
namespace {

constexpr size_t kSmallRead = 4 * 1024;
constexpr size_t kLargeRead = 64 * 1024;

Task<> discardInput(Stream& stream) {
  std::vector<char> buffer(kSmallRead * 4);
  while (co_await stream.read(buffer) > 0) {
  }
}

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
  const auto timer = std::make_shared<boost::asio::steady_timer>(loopExecutor(), after(time));
  timer->async_wait([wanted = std::weak_ptr(timer), stream = std::move(stream)](auto) {
    if (!wanted.expired()) stream->close();
  });
  return timer;
}

Task<> closeGently(std::shared_ptr<Stream> stream, Duration time) {
  const auto limit = closeAfter(stream, time);
  stream->finish();
  co_await attempt(discardInput(*stream));
  stream->close();
}

}  // namespace sandlot::http
