#pragma once

#include "link/handshake.h"
#include "link/multiplexer.h"

namespace sandlot::link {

// The guest's end of the link: the pipe, and a multiplexer for each epoch. It does no I/O.
class GuestEnd {
 public:
  // `opened` must only take note of the lane.
  explicit GuestEnd(std::function<void(std::shared_ptr<Lane>)> opened)
      : opened_(std::move(opened)) {}

  void receive(std::string_view bytes);
  // What to send next, or nothing.
  std::string_view output();
  void sent(size_t count) { pipe_.frames().sent(count); }

 private:
  void abandonEpoch();

  std::function<void(std::shared_ptr<Lane>)> opened_;
  GuestPipe pipe_;
  std::optional<Multiplexer> multiplexer_;
};

}  // namespace sandlot::link
