#include "base/defer.h"
#include "link/host/agent.h"
#include "link/host/caller.h"
#include "link/host/starting.h"

namespace sandlot::link {
namespace {

constexpr size_t kAcknowledgeEvery = kUnacknowledgedLimit / 4;

class ResumingReader final : public OutputReader {
 public:
  ResumingReader(Agent agent, std::string process, std::optional<uint64_t> sequence,
                 std::string name = {})
      : agent_(std::move(agent)),
        returned_{std::move(process), name.empty() ? randomId() : std::move(name), sequence},
        delivered_(sequence),
        // A later reader begins where this one is known to be, even if a suspend cuts it off.
        acknowledgeEvery_(sequence ? kAcknowledgeEvery : 1) {}
  ~ResumingReader() override { cancel(); }

  Task<OutputEvent> next() override {
    if (exit_) co_return *exit_;
    if (subscription_.cancelled()) throwCancelled();
    delivered_ = returned_.after;
    if (unacknowledged_ >= acknowledgeEvery_) co_await acknowledge();
    const auto body = co_await nextBody();
    if (!body) throwMalformed();
    const auto message = decode<OutputMessage>(*body);
    if (message.exit) {
      exit_ = message.exit;
      co_await acknowledge();
      subscription_.finish();
      co_return *exit_;
    }
    returned_.after = message.sequence;
    if (message.gap) co_return OutputGap();
    unacknowledged_ += message.bytes.size() + kChunkCost;
    OutputChunk chunk{message.sequence, message.kind, std::string(message.bytes)};
    co_return chunk;
  }

  void cancel() override {
    if (subscription_.cancelled()) return;
    subscription_.cancel();
    if (exit_) return;
    const OutputCursor cursor{returned_.process, returned_.reader, delivered_};
    tellInBackground(makeCall(agent_, Method::ReleaseOutput, cursor));
  }

  // While its process is still being started. If this fails, next() asks again.
  Task<> askEarly() {
    askedEarly_ = true;
    co_await attempt(subscription_.open());
  }

  // Leaves the hold as it is, for another try at the start.
  void withdraw() { subscription_.cancel(); }

 private:
  Task<std::optional<std::string>> nextBody() {
    if (std::exchange(askedEarly_, false)) {
      try {
        co_return co_await subscription_.next();
      } catch (const Error& error) {
        // The question can overtake a long command.
        if (error.code() != Code::NotFound) throw;
      }
    }
    co_return co_await subscription_.next();
  }

  Task<> acknowledge() {
    unacknowledged_ = 0;
    return subscription_.offer(encode(Number{delivered_.value_or(0)}));
  }

  Agent agent_;
  OutputCursor returned_;              // Up to the last event that next() returned.
  std::optional<uint64_t> delivered_;  // Up to the last one that the caller has dealt with.
  size_t acknowledgeEvery_;
  size_t unacknowledged_ = 0;
  bool askedEarly_ = false;
  std::optional<Exit> exit_;
  Subscription subscription_{[this] { return makeCall(agent_, Method::ReadOutput, returned_); }};
};

Task<> startInto(Agent agent, Command command, uint32_t& pid) {
  pid = co_await agent.start(std::move(command));
}

Task<Started> startWithReader(Agent agent, Command command, std::optional<uint64_t> sequence,
                              std::string name) {
  auto reader = std::make_unique<ResumingReader>(agent, command.id, sequence, std::move(name));
  Started started;
  std::vector<Task<>> requests;
  requests.push_back(startInto(agent, std::move(command), started.pid));
  requests.push_back(reader->askEarly());
  Defer withdraw([&] { reader->withdraw(); });
  co_await allOf(std::move(requests));
  withdraw.dismiss();
  started.output = std::move(reader);
  co_return started;
}

}  // namespace

Task<Started> startAndRead(Agent agent, Command command, std::string readerName) {
  return startWithReader(std::move(agent), std::move(command), 0, std::move(readerName));
}

Task<Started> startAndReadUndelivered(Agent agent, Command command) {
  return startWithReader(std::move(agent), std::move(command), std::nullopt, "");
}

std::unique_ptr<OutputReader> Agent::readOutput(std::string id, uint64_t sequence,
                                                std::string name) const {
  return std::make_unique<ResumingReader>(*this, std::move(id), sequence, std::move(name));
}

std::unique_ptr<OutputReader> Agent::readUndeliveredOutput(std::string id) const {
  return std::make_unique<ResumingReader>(*this, std::move(id), std::nullopt);
}

}  // namespace sandlot::link
