#pragma once

#include "base/stream.h"
#include "http/message.h"

namespace sandlot::http {

// How a message shows where its body ends.
struct Framing {
  enum class Kind { None, Length, Chunked, UntilClose };

  static Framing of(std::optional<uint64_t> length) {
    return length ? Framing{Kind::Length, *length} : Framing{Kind::Chunked};
  }

  Kind kind = Kind::None;
  uint64_t length = 0;
};

// Throws if the method or the target would break out of its place.
void checkRequestLine(const RequestHead& head);

// These replace any Content-Length and Transfer-Encoding with the framing's own.
std::string formatHead(const RequestHead& head, Framing framing);
std::string formatHead(const ResponseHead& head, Framing framing);

// Writes one message. Calls from several tasks take turns.
class Writer {
 public:
  // With Framing::Kind::None, the body is dropped.
  Writer(Stream& stream, std::string head, Framing framing)
      : stream_(stream), head_(std::move(head)), framing_(framing) {}

  // The head goes out with the first call, which may have no bytes.
  Task<> write(std::string_view bytes);
  Task<> end();
  // Whether the other side has been sent the whole message.
  bool done() const { return done_; }

 private:
  Stream& stream_;
  std::string head_;
  Framing framing_;
  Mutex turn_;
  bool done_ = false;
};

}  // namespace sandlot::http
