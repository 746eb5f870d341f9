#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The frames of Connect's streams: a byte of flags, a big-endian length of four, and the payload.
namespace sandlot::api::e2b::envd {

enum class FrameKind : uint8_t { Message = 0, End = 2 };

std::string encodeFrame(FrameKind kind, std::string_view payload);

// Takes a request's frames, cut anywhere. If next() is drained after each feed(), it keeps at most
// one message and one feed. A broken stream is Code::InvalidRequest; see also http::isTooLarge().
class FrameParser {
 public:
  explicit FrameParser(size_t messageLimit) : messageLimit_(messageLimit) {}

  void feed(std::string_view bytes);
  // Nothing until a whole message has arrived.
  std::optional<std::string> next();
  // Call it at the end of the input, once next() is drained.
  void finish() const;

 private:
  size_t messageLimit_;
  std::string buffer_;
  size_t taken_ = 0;
};

}  // namespace sandlot::api::e2b::envd
