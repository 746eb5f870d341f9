#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>

namespace sandlot::link {

using ByteSink = std::function<void(std::string_view)>;

// One epoch's bytes in both directions, as numbered frames that are kept until the peer has
// acknowledged them and are sent again on the next connection. It does no I/O.
class Frames {
 public:
  static constexpr size_t kReplayLimit = 1 << 20;

  // Writers stop once this is false, which is what bounds the replay buffer.
  bool hasRoom() const { return keptCost_ < kReplayLimit; }
  void write(std::string_view bytes);

  // Begins a connection with `greeting`. False if the peer cannot have received that many frames.
  [[nodiscard]] bool resume(uint64_t nonce, uint64_t peerReceived, std::string greeting = {});
  // Ends the connection. Only `greeting` is sent until the next resume().
  void suspend(std::string greeting = {});
  bool connected() const { return connected_; }
  uint64_t received() const { return received_; }

  // What to send next, or nothing. Valid until the next call of any method.
  std::string_view output();
  void sent(size_t count);

  // Removes whole frames from the front of `input`. False at one that is not of this connection.
  [[nodiscard]] bool parse(std::string_view& input, const ByteSink& deliver);

 private:
  void stamp(std::string& frame);
  bool release(uint64_t count);

  std::deque<std::string> kept_;  // Each has room for its header. Sealed ones end in a trailer.
  size_t keptCost_ = 0;
  uint64_t released_ = 0;  // The number of kept_.front().
  uint64_t sealed_ = 0;    // Frames before this one can no longer grow.
  uint64_t next_ = 0;      // The frame that is being sent, or will be.
  size_t progress_ = 0;    // Bytes of it that have gone.
  std::string control_;    // A greeting or a bare acknowledgement. It goes between frames.
  uint64_t received_ = 0;
  size_t unacknowledgedCost_ = 0;
  uint64_t nonce_ = 0;
  bool connected_ = false;
};

}  // namespace sandlot::link
