#pragma once

#include "link/host/agent.h"
#include "link/protocol.h"

// How requests are made. Only this folder's sources need it.
namespace sandlot::link {

// A request that may be sent more than once.
struct Call {
  std::shared_ptr<Endpoint> endpoint;
  Duration patience;
  std::string request;
};

// What a second run of a request would do.
enum class Repeat { Harmless, Harmful };

std::string randomId();
std::string encodeRequest(Method method, std::string_view body, Repeat repeat);

template <typename Body>
Call makeCall(const Agent& agent, Method method, const Body& body,
              Repeat repeat = Repeat::Harmless) {
  return {agent.endpoint(), agent.patience(), encodeRequest(method, encode(body), repeat)};
}

// Opens a channel and sends the request. It never throws Interrupted, so a caller that tries again
// on that cannot spin on a link that is closed for good.
Task<std::shared_ptr<Channel>> begin(const Call& call);
// The next result's body, or nothing at the end. Throws the agent's failure.
Task<std::optional<std::string>> nextResult(Channel& channel, Deadline deadline);

// All of a request's results, which may take `limit` bytes. It starts again after an interruption.
Task<std::vector<std::string>> collect(Call call, size_t limit);
Task<std::string> askBytes(Call call);
Task<> tell(Call call);
// For clean-up that the agent would otherwise do later by itself. Nobody learns of a failure.
void tellInBackground(Call call);

template <typename Result>
Task<Result> ask(Call call) {
  const std::string body = co_await askBytes(std::move(call));
  co_return decode<Result>(body);
}

template <typename Result>
Task<std::vector<Result>> askList(Call call, size_t limit) {
  const std::vector<std::string> bodies = co_await collect(std::move(call), limit);
  std::vector<Result> results;
  results.reserve(bodies.size());
  for (const std::string& body : bodies) results.push_back(decode<Result>(body));
  co_return results;
}

// Results that go on across epochs: after an interruption the request is made anew, from the
// position that its owner has reached.
class Subscription {
 public:
  explicit Subscription(std::function<Call()> makeCall) : makeCall_(std::move(makeCall)) {}

  // Makes the request now, and not at the first next().
  Task<> open();
  // Waits `patience` at most. After a failure it can be called again.
  Task<std::optional<std::string>> next(Duration patience = Duration::max());
  // Sends a message on the present channel, if there is one. An interruption loses it.
  Task<> offer(std::string message);
  // Ends the channel in good order.
  void finish();
  // For good. A waiting next() throws.
  void cancel();
  bool cancelled() const { return cancelled_; }

 private:
  std::function<Call()> makeCall_;
  std::shared_ptr<Channel> channel_;
  bool cancelled_ = false;
};

[[noreturn]] void throwCancelled();

}  // namespace sandlot::link
