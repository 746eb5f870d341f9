#include "guest/input.h"

#include <unistd.h>

namespace sandlot::guest {
namespace {

constexpr size_t kPendingLimit = 4 << 20;

Error closedError() {
  return {Code::FailedPrecondition, "the process's stdin is closed, or was never opened", EPIPE};
}

}  // namespace

void Input::write(std::string_view bytes, Reply reply) {
  if (!descriptor_ || closing_) throw closedError();
  if (pendingSize_ + bytes.size() > kPendingLimit) {
    throw Error(Code::RateLimited, "4 MiB of input are already waiting for the process to read");
  }
  pendingSize_ += bytes.size() + link::kChunkCost;
  pending_.push_back({std::string(bytes), 0, std::move(reply)});
  flush();
}

void Input::close() {
  closing_ = true;
  flush();
}

void Input::abandon() {
  watch_.reset();
  descriptor_.close();
  for (const Pending& pending : std::exchange(pending_, {})) pending.reply.fail(closedError());
}

void Input::flush() {
  while (!pending_.empty()) {
    Pending& next = pending_.front();
    const std::string_view rest = std::string_view(next.bytes).substr(next.written);
    const ssize_t count = ::write(descriptor_.get(), rest.data(), rest.size());
    if (count < 0 && errno != EAGAIN) return abandon();
    if (count < 0) {
      // Edge-triggered, because a terminal that nobody has open reports a hang-up without end.
      if (!watch_) watch_.emplace(descriptor_.get(), EPOLLOUT | EPOLLET, [this] { flush(); });
      return;
    }
    if ((next.written += count) < next.bytes.size()) continue;
    pendingSize_ -= next.bytes.size() + link::kChunkCost;
    next.reply.succeed();
    pending_.pop_front();
  }
  watch_.reset();
  if (closing_) descriptor_.close();
}

}  // namespace sandlot::guest
