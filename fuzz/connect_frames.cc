// The frames of Connect's streams.

#include "api/e2b/envd/frames.h"
#include "target.h"

namespace sandlot::fuzz {
namespace {

using api::e2b::envd::encodeFrame;
using api::e2b::envd::FrameKind;

constexpr size_t kMessageLimit = 1000;

struct FramesRead {
  std::string encodedAgain;
  std::optional<std::string> refusal;

  bool operator==(const FramesRead&) const = default;
};

FramesRead readFrames(const std::vector<std::string_view>& pieces) {
  FramesRead read;
  api::e2b::envd::FrameParser parser(kMessageLimit);
  read.refusal = refusalOf([&] {
    for (const std::string_view piece : pieces) {
      parser.feed(piece);
      while (const auto message = parser.next()) {
        require(message->size() <= kMessageLimit, "a message is within the limit");
        read.encodedAgain += encodeFrame(FrameKind::Message, *message);
      }
    }
    parser.finish();
  });
  return read;
}

void checkFrames(std::string_view input) {
  const FramesRead read = readFrames({input});
  require(read == readFrames(cutUp(input)), "cuts make no difference");
  require(input.starts_with(read.encodedAgain), "the messages are those that were sent");
  require(read.refusal.has_value() == (read.encodedAgain != input),
          "a stream is refused just if some of it is left over");
}

Inputs frameSeeds() {
  const std::string frame = encodeFrame(FrameKind::Message, R"({"process":{"cmd":"true"}})");
  return {frame, frame + encodeFrame(FrameKind::Message, "") + encodeFrame(FrameKind::End, "{}"),
          encodeFrame(FrameKind::Message, std::string(kMessageLimit, 'x'))};
}

}  // namespace

const Target targets::connect_frames{checkFrames, frameSeeds};

}  // namespace sandlot::fuzz
