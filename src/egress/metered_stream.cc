#include "egress/metered_stream.h"

namespace sandlot::egress {

Task<size_t> MeteredStream::read(std::span<char> buffer) {
  Throttle& throttle = gateway_.receiving();
  const size_t count =
      co_await inner_->read(buffer.first(std::min(buffer.size(), throttle.portion())));
  gateway_.journal().countReceived(*entry_, count);
  co_await pace(throttle, count);
  co_return count;
}

Task<> MeteredStream::write(std::string_view bytes) {
  Throttle& throttle = gateway_.sending();
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, throttle.portion());
    co_await pace(throttle, part.size());
    co_await inner_->write(part);
    gateway_.journal().countSent(*entry_, part.size());
    bytes.remove_prefix(part.size());
  }
}

void MeteredStream::close() {
  closed_ = true;
  inner_->close();
  closing_.notify();
}

Task<> MeteredStream::pace(Throttle& throttle, size_t bytes) {
  const Deadline now = std::chrono::steady_clock::now();
  const Deadline due = throttle.book(bytes, now);
  if (due > now && bytes > 0 && !closed_) co_await closing_.wait(due);
  if (closed_) throwSystemError("use the connection", ECANCELED);
}

}  // namespace sandlot::egress
