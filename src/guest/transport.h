#pragma once

#include <optional>

#include "base/fd.h"
#include "guest/loop.h"
#include "link/guest_end.h"

namespace sandlot::guest {

// Moves the link's bytes through the virtio-serial port or the latest vsock connection.
class Transport {
 public:
  // `kind` is the kernel argument sandlot.link.
  Transport(std::string_view kind, link::GuestEnd& end);

  // Writes until the link has nothing more, or the host takes nothing more.
  void flush();

 private:
  void attach(Fd descriptor);
  void accept();
  void read();

  link::GuestEnd& end_;
  Fd listener_;
  std::optional<Watch> listenerWatch_;
  Fd wire_;
  std::optional<Watch> wireWatch_;
  bool writable_ = false;
};

}  // namespace sandlot::guest
