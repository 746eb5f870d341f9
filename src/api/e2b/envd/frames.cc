#include "api/e2b/envd/frames.h"

#include <fmt/format.h>

#include "http/message.h"

namespace sandlot::api::e2b::envd {
namespace {

constexpr size_t kHeadSize = 5;

}  // namespace

std::string encodeFrame(FrameKind kind, std::string_view payload) {
  std::string frame;
  frame.reserve(kHeadSize + payload.size());
  frame += static_cast<char>(kind);
  for (int shift = 24; shift >= 0; shift -= 8) frame += static_cast<char>(payload.size() >> shift);
  frame += payload;
  return frame;
}

void FrameParser::feed(std::string_view bytes) {
  buffer_.erase(0, std::exchange(taken_, 0));
  buffer_ += bytes;
}

std::optional<std::string> FrameParser::next() {
  const std::string_view rest = std::string_view(buffer_).substr(taken_);
  if (rest.size() < kHeadSize) return std::nullopt;
  if (const auto flags = static_cast<uint8_t>(rest[0]); flags != 0) {
    throw Error(
        Code::InvalidRequest,
        fmt::format("a frame begins with the flags {:#04x}; send each message uncompressed, "
                    "after a zero byte and its length",
                    flags));
  }
  size_t length = 0;
  for (const char byte : rest.substr(1, kHeadSize - 1)) {
    length = (length << 8) | static_cast<uint8_t>(byte);
  }
  if (length > messageLimit_) throw http::tooLarge("a message", messageLimit_);
  if (rest.size() - kHeadSize < length) return std::nullopt;
  taken_ += kHeadSize + length;
  return std::string(rest.substr(kHeadSize, length));
}

void FrameParser::finish() const {
  if (taken_ < buffer_.size()) throw Error(Code::InvalidRequest, "the body ends inside a frame");
}

}  // namespace sandlot::api::e2b::envd
