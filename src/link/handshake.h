#pragma once

#include "link/frames.h"

// The two ends of the resumable pipe: they find each other on a transport that may hold stale
// bytes, and agree on where to go on. See docs/link.md.
namespace sandlot::link {

inline constexpr uint32_t kProtocolVersion = 1;

// The host's end, for one epoch.
class HostPipe {
 public:
  explicit HostPipe(uint64_t epoch) : epoch_(epoch) {}

  Frames& frames() { return frames_; }
  // Begins a connection. The nonce must be random.
  void greet(uint64_t nonce);
  // Throws if the guest breaks the protocol, which ends the epoch.
  void receive(std::string_view bytes, const ByteSink& deliver);

 private:
  void findWelcome(std::string_view& input);

  uint64_t epoch_;
  uint64_t nonce_ = 0;
  bool welcomed_ = false;
  Frames frames_;
  std::string unparsed_;
};

// The guest's end, through all epochs. It needs no word of where connections begin and end.
class GuestPipe {
 public:
  Frames& frames() { return frames_; }
  // True if a new epoch began after the bytes that were delivered.
  [[nodiscard]] bool receive(std::string_view bytes, const ByteSink& deliver);

 private:
  bool answer(std::string_view hello);

  uint64_t epoch_ = 0;
  bool greeted_ = false;
  Frames frames_;
  std::string unparsed_;
};

}  // namespace sandlot::link
