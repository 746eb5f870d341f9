#include "link/host/connection.h"

#include "base/crypto.h"
#include "base/log.h"
#include "link/bytes.h"
#include "link/handshake.h"
#include "link/host/caller.h"
#include "link/multiplexer.h"

namespace sandlot::link {
namespace {

constexpr Duration kFirstRetry = 2ms;
constexpr Duration kSlowestRetry = 250ms;
constexpr Duration kFirstWelcomeWait = 2s;
constexpr Duration kLongestWelcomeWait = 16s;
constexpr Duration kFirstPenalty = 50ms;
constexpr Duration kLongestPenalty = 10s;
// A transport that lasted this long was sound, and what came before it is forgiven.
constexpr Duration kSoundAfter = 1s;
constexpr size_t kSmallestRead = 4 << 10;
constexpr size_t kLargestTransfer = 128 << 10;

uint64_t randomNumber() {
  const std::string bytes = randomBytes(sizeof(uint64_t));
  std::string_view view = bytes;
  return takeNumber<uint64_t>(view);
}

class LaneChannel final : public Channel {
 public:
  explicit LaneChannel(std::shared_ptr<Lane> lane) : lane_(std::move(lane)) {
    lane_->onChange = [this] { changed_.notify(); };
  }
  ~LaneChannel() override { lane_->close(); }

  Task<> send(std::string message) override {
    while (!lane_->hasRoom() && !cancelled_) co_await changed_.wait();
    throwIfCancelled();
    if (lane_->aborted()) throw Interrupted();
    lane_->send(std::move(message));
  }

  void finish() override { lane_->finish(); }
  void limitMessages(size_t longest) { lane_->longestMessage = longest; }

  Task<std::optional<std::string>> receive(Deadline deadline) override {
    while (true) {
      throwIfCancelled();
      if (auto message = lane_->receive()) co_return message;
      if (lane_->ended()) co_return std::nullopt;
      if (lane_->aborted()) throw Interrupted();
      if (std::chrono::steady_clock::now() >= deadline) {
        throw Error(Code::ServiceUnavailable, "the sandbox did not answer in time", ETIMEDOUT);
      }
      co_await changed_.wait(deadline);
    }
  }

  void cancel() override {
    cancelled_ = true;
    lane_->close();
    changed_.notify();
  }

 private:
  void throwIfCancelled() const {
    if (cancelled_) throwCancelled();
  }

  std::shared_ptr<Lane> lane_;
  Signal changed_;
  bool cancelled_ = false;
};

struct Epoch {
  HostPipe pipe{randomNumber()};
  Multiplexer multiplexer{Multiplexer::Side::Host};
};

class DialingConnection final : public Connection {
 public:
  explicit DialingConnection(Dial dial) : dial_(std::move(dial)) { beginEpoch(); }

  static Task<> run(std::shared_ptr<DialingConnection> self) {
    while (self->epoch_) {
      const Deadline sound = after(kSoundAfter);
      co_await attempt(self->serveTransport());
      if (std::chrono::steady_clock::now() > sound) self->retry_ = {};
      const Deadline next = std::max(after(self->retry_), self->penaltyEnd_);
      self->retry_ = std::clamp(self->retry_ * 2, kFirstRetry, kSlowestRetry);
      if (self->epoch_) co_await self->retryNow_.wait(next);
    }
    self->dial_ = nullptr;
  }

  Task<std::shared_ptr<Channel>> open() override {
    if (!epoch_) throw Interrupted();
    try {
      co_return std::make_shared<LaneChannel>(epoch_->multiplexer.open());
    } catch (const Error& error) {
      punish(error);
      throw Interrupted();
    }
  }

  void redial() override {
    retry_ = {};
    cut();
    retryNow_.notify();
  }

  void close() override {
    epoch_.reset();
    redial();
  }

 private:
  void beginEpoch() {
    epoch_.emplace().multiplexer.onOutput = [this] { outputDue_.notify(); };
  }

  void cut() {
    if (live_) transport_->close();
    live_ = false;
    outputDue_.notify();
  }

  void punish(const Error& error) {
    if (std::chrono::steady_clock::now() > penaltyEnd_ + 6 * kLongestPenalty) penalty_ = {};
    if (penalty_ < kLongestPenalty) log::warning("resetting a sandbox's link: {}", error.what());
    penalty_ = std::clamp(penalty_ * 2, kFirstPenalty, kLongestPenalty);
    penaltyEnd_ = after(penalty_);
    cut();
    beginEpoch();
  }

  Task<> serveTransport() {
    transport_ = co_await dial_();
    if (epoch_) {
      live_ = true;
      epoch_->pipe.greet(randomNumber());
      std::vector<Task<>> halves;
      halves.push_back(thenCut(writeAll()));
      halves.push_back(thenCut(readAll()));
      co_await allOf(std::move(halves));
    }
    transport_.reset();
  }

  Task<> thenCut(Task<> half) {
    co_await attempt(std::move(half));
    cut();
  }

  Task<> readAll() {
    // It grows with the traffic, since most sandboxes are idle.
    std::vector<char> buffer(kSmallestRead);
    while (live_) {
      const size_t count = co_await transport_->read(buffer);
      if (count == 0 || !live_) break;
      accept({buffer.data(), count});
      if (count == buffer.size() && count < kLargestTransfer) buffer.resize(2 * count);
      outputDue_.notify();
    }
  }

  void accept(std::string_view bytes) {
    try {
      epoch_->pipe.receive(bytes, [&](auto payload) { epoch_->multiplexer.receive(payload); });
    } catch (const Error& error) {
      punish(error);
    }
  }

  Task<> writeAll() {
    const Deadline welcomeDue = after(welcomeWait_);
    while (live_) {
      const std::string bytes = takeOutput();
      if (!live_) break;
      if (!bytes.empty()) {
        co_await transport_->write(bytes);
      } else if (epoch_->pipe.frames().connected()) {
        welcomeWait_ = kFirstWelcomeWait;
        co_await outputDue_.wait();
      } else if (std::chrono::steady_clock::now() < welcomeDue) {
        co_await outputDue_.wait(welcomeDue);
      } else {
        welcomeWait_ = std::min(welcomeWait_ * 2, kLongestWelcomeWait);
        break;
      }
    }
  }

  std::string takeOutput() {
    Frames& frames = epoch_->pipe.frames();
    std::string bytes;
    try {
      epoch_->multiplexer.drain(frames);
    } catch (const Error& error) {
      punish(error);
      return bytes;
    }
    while (bytes.size() < kLargestTransfer) {
      const std::string_view part = frames.output();
      if (part.empty()) break;
      bytes += part;
      frames.sent(part.size());
    }
    return bytes;
  }

  Dial dial_;
  Signal outputDue_;
  Signal retryNow_;
  std::optional<Epoch> epoch_;  // Empty after close().
  std::unique_ptr<Stream> transport_;
  bool live_ = false;  // The transport is open, and belongs to this epoch.
  Duration retry_{};
  Duration welcomeWait_ = kFirstWelcomeWait;
  Duration penalty_{};
  Deadline penaltyEnd_;
};

}  // namespace

std::shared_ptr<Connection> Connection::start(Dial dial) {
  auto connection = std::make_shared<DialingConnection>(std::move(dial));
  spawn(DialingConnection::run(connection));
  return connection;
}

void limitMessages(Channel& channel, size_t longest) {
  dynamic_cast<LaneChannel&>(channel).limitMessages(longest);
}

}  // namespace sandlot::link
