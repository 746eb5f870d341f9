#include "link/host/caller.h"

#include "base/crypto.h"
#include "link/multiplexer.h"

namespace sandlot::link {
namespace {

constexpr size_t kIdSize = 16;
constexpr int kOpenAttempts = 4;
// What a result costs the host beyond its bytes.
constexpr size_t kResultCost = 256;

Task<> quietly(Task<> task) { co_await attempt(std::move(task)); }

}  // namespace

std::string randomId() { return randomBytes(kIdSize); }

void throwCancelled() {
  throw Error(Code::FailedPrecondition, "the request was cancelled", ECANCELED);
}

std::string encodeRequest(Method method, std::string_view body, Repeat repeat) {
  const std::string id = repeat == Repeat::Harmful ? randomId() : std::string();
  return encode(Request{static_cast<uint32_t>(method), id, body});
}

Task<std::shared_ptr<Channel>> begin(const Call& call) {
  for (int attempts = 1;; ++attempts) {
    try {
      auto channel = co_await call.endpoint->open();
      co_await channel->send(call.request);
      co_return channel;
    } catch (const Interrupted& interrupted) {
      if (attempts == kOpenAttempts) throw Error(interrupted.code(), interrupted.what());
    }
  }
}

Task<std::optional<std::string>> nextResult(Channel& channel, Deadline deadline) {
  auto reply = co_await channel.receive(deadline);
  if (!reply) co_return std::nullopt;
  co_return unpackReply(std::move(*reply));
}

Task<std::vector<std::string>> collect(Call call, size_t limit) {
  const Deadline deadline = after(call.patience);
  while (true) {
    const auto channel = co_await begin(call);
    channel->finish();
    try {
      std::vector<std::string> bodies;
      size_t cost = 0;
      while (true) {
        auto body = co_await nextResult(*channel, deadline);
        if (!body) co_return bodies;
        if ((cost += body->size() + kResultCost) > limit) {
          throw Error(Code::FailedPrecondition, "the sandbox's answer is too long", E2BIG);
        }
        bodies.push_back(std::move(*body));
      }
    } catch (const Interrupted&) {
      continue;
    }
  }
}

Task<std::string> askBytes(Call call) {
  auto bodies = co_await collect(std::move(call), kMaxMessageSize + kResultCost);
  if (bodies.size() != 1) throwMalformed();
  co_return std::move(bodies.front());
}

Task<> tell(Call call) { co_await askBytes(std::move(call)); }

void tellInBackground(Call call) { spawn(quietly(tell(std::move(call)))); }

Task<> Subscription::open() {
  const Call call = makeCall_();
  channel_ = co_await begin(call);
  if (cancelled_) cancel();
}

Task<std::optional<std::string>> Subscription::next(Duration patience) {
  const Deadline deadline = after(patience);
  while (!cancelled_) {
    if (!channel_) {
      co_await open();
      continue;
    }
    const auto channel = channel_;
    try {
      co_return co_await nextResult(*channel, deadline);
    } catch (const Interrupted&) {
      channel_.reset();
    } catch (const Error&) {
      channel_.reset();
      throw;
    }
  }
  throwCancelled();
}

Task<> Subscription::offer(std::string message) {
  const auto channel = channel_;
  if (channel) co_await attempt(channel->send(std::move(message)));
}

void Subscription::finish() {
  if (const auto channel = std::exchange(channel_, nullptr)) channel->finish();
}

void Subscription::cancel() {
  cancelled_ = true;
  if (const auto channel = std::exchange(channel_, nullptr)) channel->cancel();
}

}  // namespace sandlot::link
