#include "link/protocol.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace sandlot::link {
namespace {

using namespace std::string_literals;

Error failureIn(std::string reply) {
  try {
    unpackReply(std::move(reply));
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error("it was a result");
}

// Agents in old snapshots read exactly these bytes, and skip the fields at the end that they lack.
TEST(Codec, KeepsTheReleasedEncoding) {
  const Command command{.id = "p",
                        .arguments = {"a", ""},
                        .environment = {{"K", "v"}},
                        .timeout = 5us,
                        .terminal = TerminalSize{80, 24},
                        .holdOutput = true};
  const std::string bytes = encode(command);
  EXPECT_EQ(toHex(bytes),
            "0a0170"
            "120161"
            "1200"
            "1a00"
            "2200"
            "2a00"
            "32060a014b120176"
            "3805"
            "4000"
            "4a0408501018"
            "5001"
            "5800");
  EXPECT_EQ(encode(decode<Command>(bytes)), bytes);
}

TEST(Codec, PacksOutputInPartsAsItDoesWhole) {
  for (const size_t size : {1, 127, 128, 16383, 16384, 65536}) {
    const std::string bytes(size, 'x');
    std::string joined;
    for (const SharedBytes& part : packOutput(300, OutputKind::Stderr, SharedBytes::of(bytes))) {
      joined += part.view;
    }
    const OutputMessage message{.sequence = 300, .kind = OutputKind::Stderr, .bytes = bytes};
    EXPECT_EQ(joined, packResult(encode(message))) << size;
  }
}

TEST(Codec, SkipsUnknownFieldsAndDefaultsAbsentOnes) {
  const auto exit = decode<Exit>("\x10\x07\x7a\x02hi");
  EXPECT_EQ(exit.code, 7);
  EXPECT_EQ(exit.kind, ExitKind::Exited);
}

TEST(Codec, RefusesMalformedMessages) {
  EXPECT_THROW(decode<Exit>("\x08\x03"), Error) << "no such kind";
  EXPECT_THROW(decode<Exit>("\x12\x01x"), Error) << "bytes in place of a number";
  EXPECT_THROW(decode<Command>("\x08\x01"), Error) << "a number in place of bytes";
  EXPECT_THROW(decode<Command>("\x0a\x05xy"), Error) << "cut short";
  std::string flood;
  for (size_t count = 0; count <= codec::kMaxRepeats; ++count) flood += "\x12\0"s;
  EXPECT_THROW(decode<Command>(flood), Error);
}

TEST(Reply, CarriesAFailuresCause) {
  const Error error =
      failureIn(packFailure(Error(Code::InvalidRequest, "no", ENOENT).with("field", "cwd")));
  EXPECT_EQ(error.code(), Code::InvalidRequest);
  EXPECT_EQ(error.systemError(), ENOENT);
  EXPECT_EQ(error.detail("field"), "cwd");
}

TEST(Reply, TamesAHostileFailure) {
  const Error error =
      failureIn(packFailure(Error(Code::Unauthorized, "\x1b[2J\xFF" + std::string(99999, 'x'))));
  EXPECT_EQ(error.code(), Code::Internal);
  const std::string_view message = error.what();
  EXPECT_TRUE(message.starts_with(" [2J\xEF\xBF\xBDx"));
  EXPECT_LT(message.size(), 2000);
}

}  // namespace
}  // namespace sandlot::link
