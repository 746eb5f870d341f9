#include "guest/dispatcher.h"

namespace sandlot::guest {
namespace {

constexpr size_t kOutcomeCost = 256;
constexpr size_t kRememberedCost = 2 << 20;

void answer(link::Lane& lane, std::string reply) {
  lane.send(std::move(reply));
  lane.close();
}

}  // namespace

void Dispatcher::adopt(std::shared_ptr<link::Lane> lane) {
  const uint64_t number = ++lastNumber_;
  lane->onChange = [this, number] { wake(number); };
  calls_[number].lane = std::move(lane);
}

void Dispatcher::wake(uint64_t number) {
  const auto call = calls_.find(number);
  if (call != calls_.end() && !std::exchange(call->second.ready, true)) ready_.push_back(number);
}

bool Dispatcher::advance() {
  const std::vector<uint64_t> ready = std::exchange(ready_, {});
  for (const uint64_t number : ready) {
    const auto found = calls_.find(number);
    if (found == calls_.end()) continue;
    Call& call = found->second;
    call.ready = false;
    try {
      if (!call.lane->aborted() && step(number, call)) continue;
    } catch (const std::exception&) {
      call.lane->send(link::packFailure(Error::current()));
    }
    if (call.lane) call.lane->close();
    // The node outlasts its place in the map, since a responder's destructor may wake others.
    const auto ended = calls_.extract(number);
  }
  return !ready.empty();
}

bool Dispatcher::step(uint64_t number, Call& call) {
  if (!call.responder) {
    const auto message = call.lane->receive();
    if (!message) return !call.lane->ended();
    const auto request = link::decode<link::Request>(*message);
    const link::Method method{request.method};
    if (single_.contains(method)) {
      serveSingle(request, call.lane);
      call.lane.reset();
      return false;
    }
    if (!streams_.contains(method)) {
      throw Error(Code::FailedPrecondition,
                  "this is not supported by the sandbox's agent, which is older than the server; "
                  "stop and start the sandbox, or create a new one",
                  ENOTSUP);
    }
    call.responder = streams_[method](request.body, [this, number] { wake(number); });
  }
  return call.responder->step(*call.lane);
}

void Dispatcher::serveSingle(const link::Request& request, std::shared_ptr<link::Lane> lane) {
  std::string id(request.id);
  if (const auto earlier = outcomes_.find(id); earlier != outcomes_.end()) {
    Outcome& outcome = *earlier->second;
    if (outcome.reply) return answer(*lane, *outcome.reply);
    std::erase_if(outcome.waiting, [](const auto& other) { return other->aborted(); });
    return outcome.waiting.push_back(std::move(lane));
  }
  const auto outcome = std::make_shared<Outcome>();
  outcome->waiting.push_back(std::move(lane));
  if (!id.empty()) outcomes_[id] = outcome;
  const Reply reply([this, outcome, id](std::string packed) {
    if (outcome->reply) return;
    for (const auto& waiting : std::exchange(outcome->waiting, {})) answer(*waiting, packed);
    outcome->reply = std::move(packed);
    if (!id.empty()) remember(id, outcome->reply->size());
  });
  try {
    single_[link::Method{request.method}](request.body, reply);
  } catch (const std::exception&) {
    reply.fail(Error::current());
  }
}

void Dispatcher::remember(const std::string& id, size_t size) {
  answeredCost_ += answered_.emplace_back(id, size + kOutcomeCost).second;
  while (answeredCost_ > kRememberedCost && answered_.size() > 1) {
    answeredCost_ -= answered_.front().second;
    outcomes_.erase(answered_.front().first);
    answered_.pop_front();
  }
}

}  // namespace sandlot::guest
