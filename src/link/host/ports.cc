#include "link/host/ports.h"

#include "link/file_protocol.h"
#include "link/host/caller.h"

namespace sandlot::link {
namespace {

class PortStream final : public Stream {
 public:
  explicit PortStream(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}

  Task<size_t> read(std::span<char> buffer) override {
    if (failure_) std::rethrow_exception(failure_);
    while (taken_ == segment_.size()) {
      try {
        auto segment = co_await nextResult(*channel_, kNever);
        if (!segment) co_return 0;
        segment_ = std::move(*segment);
        taken_ = 0;
      } catch (const Error&) {
        failure_ = std::current_exception();
        throw;
      }
    }
    const size_t count = segment_.copy(buffer.data(), buffer.size(), taken_);
    taken_ += count;
    co_return count;
  }

  Task<> write(std::string_view bytes) override {
    for (size_t start = 0; start < bytes.size(); start += kSegmentSize) {
      if (failure_) std::rethrow_exception(failure_);
      std::string segment(bytes.substr(start, kSegmentSize));
      co_await channel_->send(std::move(segment));
    }
  }

  void finish() override { channel_->finish(); }
  void close() override { channel_->cancel(); }

 private:
  std::shared_ptr<Channel> channel_;
  std::string segment_;
  size_t taken_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

Task<std::unique_ptr<Stream>> connectToPort(Agent agent, uint16_t port) {
  const Call call = makeCall(agent, Method::Connect, Number{port});
  const Deadline deadline = after(call.patience);
  while (true) {
    auto channel = co_await begin(call);
    try {
      const auto connected = co_await nextResult(*channel, deadline);
      if (!connected) throwMalformed();
      co_return std::make_unique<PortStream>(std::move(channel));
    } catch (const Interrupted&) {
      continue;
    }
  }
}

}  // namespace sandlot::link
