#include "link/host/agent.h"
#include "link/host/caller.h"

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
    const auto body = co_await subscription_.next();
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

 private:
  Task<> acknowledge() {
    unacknowledged_ = 0;
    return subscription_.offer(encode(Number{delivered_.value_or(0)}));
  }

  Agent agent_;
  OutputCursor returned_;              // Up to the last event that next() returned.
  std::optional<uint64_t> delivered_;  // Up to the last one that the caller has dealt with.
  size_t acknowledgeEvery_;
  size_t unacknowledged_ = 0;
  std::optional<Exit> exit_;
  Subscription subscription_{[this] { return makeCall(agent_, Method::ReadOutput, returned_); }};
};

}  // namespace

std::unique_ptr<OutputReader> Agent::readOutput(std::string id, uint64_t sequence,
                                                std::string name) const {
  return std::make_unique<ResumingReader>(*this, std::move(id), sequence, std::move(name));
}

std::unique_ptr<OutputReader> Agent::readUndeliveredOutput(std::string id) const {
  return std::make_unique<ResumingReader>(*this, std::move(id), std::nullopt);
}

}  // namespace sandlot::link
