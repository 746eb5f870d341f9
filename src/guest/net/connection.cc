#include <sys/socket.h>

#include "guest/net/responders.h"
#include "guest/sockets.h"

namespace sandlot::guest::net {
namespace {

// The handshake takes no time, unless the program gave up while its SYN was held.
constexpr Duration kHandshakePatience = 5s;
constexpr size_t kLargestRead = 64 << 10;

class ConnectionResponder final : public Responder {
 public:
  ConnectionResponder(Attempts& attempts, uint64_t id, Action wake)
      : attempts_(attempts), id_(id), wake_(std::move(wake)) {
    attempts.admit(id, [this](Fd socket) {
      socket_ = std::move(socket);
      patience_.reset();
      watch_.emplace(socket_.get(), EPOLLIN | EPOLLOUT | EPOLLET, [this] {
        mayHaveNews_ = true;
        wake_();
      });
    });
    patience_.emplace(kHandshakePatience, [this] {
      wasReset_ = true;
      wake_();
    });
  }

  ~ConnectionResponder() override {
    attempts_.forget(id_);
    // The program must not take an answer that was cut short for a whole one.
    if (socket_ && !inputEnded_) resetOnClose(socket_);
  }

  bool step(link::Lane& lane) override {
    if (socket_) {
      deliverInput(lane);
      if (lane.ended() && written_ == segment_.size()) return false;
      if (!outputEnded_) collectOutput(lane);
      if (outputEnded_ && std::exchange(mayHaveNews_, false)) noteFailure();
    }
    // What the program sent before its reset goes first.
    if (wasReset_ && (outputEnded_ || !socket_)) throwReset();
    return true;
  }

 private:
  [[noreturn]] static void throwReset() {
    throw Error(Code::FailedPrecondition, "the program reset the connection", ECONNRESET);
  }

  void noteFailure() {
    int failure = 0;
    socklen_t size = sizeof failure;
    getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &failure, &size);
    wasReset_ |= failure != 0;
  }

  void deliverInput(link::Lane& lane) {
    while (!wasReset_) {
      if (written_ == segment_.size()) {
        auto segment = lane.receive();
        if (!segment) return;
        segment_ = std::move(*segment);
        written_ = 0;
      }
      if (segment_.empty()) {
        shutdown(socket_.get(), SHUT_WR);
        inputEnded_ = true;
        continue;
      }
      const ssize_t count =
          send(socket_.get(), &segment_[written_], segment_.size() - written_, MSG_NOSIGNAL);
      if (count < 0 && errno == EAGAIN) return;
      wasReset_ = count < 0;
      written_ += std::max<ssize_t>(count, 0);
    }
  }

  void collectOutput(link::Lane& lane) {
    static std::array<char, kLargestRead> buffer;
    while ((mayHaveNews_ || wasReset_) && lane.hasRoom() && !outputEnded_) {
      const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
      if (count < 0 && errno == EAGAIN) {
        mayHaveNews_ = false;
        return;
      }
      if (count < 0 || (count == 0 && wasReset_)) throwReset();
      outputEnded_ = count == 0;
      sendSegment(lane, std::string_view(buffer.data(), count));
    }
  }

  Attempts& attempts_;
  uint64_t id_;
  Action wake_;
  std::optional<Timer> patience_;
  Fd socket_;
  std::optional<Watch> watch_;
  std::string segment_;
  size_t written_ = 0;
  bool mayHaveNews_ = false;  // Saves a system call for each segment of a download.
  bool wasReset_ = false;
  bool inputEnded_ = false;
  bool outputEnded_ = false;
};

}  // namespace

std::unique_ptr<Responder> carryConnection(Attempts& attempts, uint64_t id, Action wake) {
  return std::make_unique<ConnectionResponder>(attempts, id, std::move(wake));
}

}  // namespace sandlot::guest::net
