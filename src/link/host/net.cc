#include "link/host/net.h"

#include "base/defer.h"
#include "link/host/caller.h"
#include "link/host/connection.h"

namespace sandlot::link {
namespace {

constexpr size_t kLargestSegment = 64 << 10;

template <typename Message>
Task<Message> nextOf(Subscription& subscription) {
  const auto body = co_await subscription.next();
  if (!body) throwMalformed();
  co_return decode<Message>(*body);
}

[[noreturn]] void throwReset() {
  throw Error(Code::FailedPrecondition, "the sandbox's connection was reset", ECONNRESET);
}

}  // namespace

OutgoingTraffic::OutgoingTraffic(Agent agent, std::function<void()> onEpoch)
    : agent_(std::move(agent)),
      attempts_(std::make_unique<Subscription>([this, onEpoch = std::move(onEpoch)] {
        onEpoch();
        return makeCall(agent_, Method::WatchConnections, Nothing());
      })),
      datagrams_(std::make_unique<Subscription>(
          [this] { return makeCall(agent_, Method::CarryDatagrams, Nothing()); })) {}

OutgoingTraffic::~OutgoingTraffic() = default;

Task<ConnectionAttempt> OutgoingTraffic::nextAttempt() {
  return nextOf<ConnectionAttempt>(*attempts_);
}

Task<> OutgoingTraffic::refuse(uint64_t attempt) {
  return attempts_->offer(encode(Number{attempt}));
}

Task<Datagram> OutgoingTraffic::nextDatagram() { return nextOf<Datagram>(*datagrams_); }

Task<> OutgoingTraffic::send(Datagram datagram) { return datagrams_->offer(encode(datagram)); }

void OutgoingTraffic::cancel() {
  attempts_->cancel();
  datagrams_->cancel();
}

Task<std::shared_ptr<GuestSocket>> GuestSocket::accept(Agent agent, uint64_t attempt) {
  const Call call = makeCall(agent, Method::CarryConnection, Number{attempt});
  auto channel = co_await begin(call);
  limitMessages(*channel, kLargestSegment + 1);  // With the byte that marks a result.
  auto socket = std::make_shared<GuestSocket>(std::move(channel));
  spawn(receiveAll(socket));
  spawn(sendEndings(socket));
  co_return socket;
}

Task<> GuestSocket::receiveAll(std::shared_ptr<GuestSocket> self) {
  co_await attempt(self->receiveSegments());
  self->released_ = true;
  self->channel_->cancel();
  self->changed_.notify();
  self->ending_.notify();
}

Task<> GuestSocket::receiveSegments() {
  while (true) {
    while (taken_ < segment_.size() && !closed_) co_await changed_.wait();
    auto segment = co_await nextResult(*channel_, kNever);
    if (!segment) co_return;
    if (inputEnded_) throwMalformed();
    inputEnded_ = segment->empty();
    segment_ = std::move(*segment);
    taken_ = 0;
    changed_.notify();
  }
}

// finish() and close() cannot wait for room on the lane, so this does.
Task<> GuestSocket::sendEndings(std::shared_ptr<GuestSocket> self) {
  const auto over = [&] { return self->closed_ || self->released_; };
  while (!self->finished_ && !over()) co_await self->ending_.wait();
  if (self->finished_) co_await attempt(self->channel_->send(std::string()));
  while (!over()) co_await self->ending_.wait();
  self->channel_->finish();
}

Task<bool> GuestSocket::readable(Deadline deadline) {
  while (taken_ == segment_.size() && !inputEnded_ && !closed_ && !released_) {
    const bool changed = co_await changed_.wait(deadline);
    if (!changed) co_return false;
  }
  co_return true;
}

Task<size_t> GuestSocket::read(std::span<char> buffer) {
  if (!putBack_.empty() && !closed_) {
    const size_t count = putBack_.copy(buffer.data(), buffer.size());
    putBack_.erase(0, count);
    co_return count;
  }
  co_await readable(kNever);
  if (closed_ || (released_ && !inputEnded_)) throwReset();
  const size_t count = segment_.copy(buffer.data(), buffer.size(), taken_);
  taken_ += count;
  if (taken_ == segment_.size()) changed_.notify();
  co_return count;
}

Task<> GuestSocket::write(std::string_view bytes) {
  writing_ = true;
  const Defer done([this] { writing_ = false; });
  for (size_t start = 0; start < bytes.size(); start += kLargestSegment) {
    if (closed_ || finished_) throwReset();
    std::string segment(bytes.substr(start, kLargestSegment));
    co_await channel_->send(std::move(segment));
  }
}

void GuestSocket::finish() {
  if (!closed_) finished_ = true;
  ending_.notify();
}

void GuestSocket::close() {
  if (writing_) channel_->cancel();
  closed_ = true;
  changed_.notify();
  ending_.notify();
}

void GuestSocket::abort() {
  channel_->cancel();
  close();
}

Task<> GuestSocket::released() {
  while (!released_) co_await changed_.wait();
}

}  // namespace sandlot::link
