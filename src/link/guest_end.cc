#include "link/guest_end.h"

#include "base/error.h"

namespace sandlot::link {

void GuestEnd::receive(std::string_view bytes) {
  const bool newEpoch = pipe_.receive(bytes, [&](std::string_view payload) {
    try {
      if (multiplexer_) multiplexer_->receive(payload);
    } catch (const Error&) {
      abandonEpoch();
    }
  });
  if (newEpoch) multiplexer_.emplace(Multiplexer::Side::Guest).onOpened = opened_;
}

std::string_view GuestEnd::output() {
  try {
    if (multiplexer_) multiplexer_->drain(pipe_.frames());
  } catch (const Error&) {
    abandonEpoch();
  }
  return pipe_.frames().output();
}

// Only the host can begin an epoch. An HTTP/2 GOAWAY frame makes it do so.
void GuestEnd::abandonEpoch() {
  using namespace std::string_view_literals;
  multiplexer_.reset();
  pipe_.frames().write("\0\0\x08\x07\0\0\0\0\0\0\0\0\0\0\0\0\x02"sv);
}

}  // namespace sandlot::link
