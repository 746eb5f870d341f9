#include "link/handshake.h"

#include <algorithm>

#include "base/error.h"
#include "link/bytes.h"

namespace sandlot::link {
namespace {

// A cut frame may swallow as much of this as its trailer is long, and still leave HELLO whole.
constexpr std::string_view kPadding = "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF";
constexpr std::string_view kHelloMagic = "\x8Fsandlot>hello\x01\xF8";
constexpr std::string_view kWelcomeMagic = "\x8Fsandlot<ready\x01\xF8";
constexpr size_t kHelloSize = kHelloMagic.size() + sizeof(uint32_t) + 4 * sizeof(uint64_t);
constexpr size_t kWelcomeSize = kWelcomeMagic.size() + sizeof(uint32_t) + 2 * sizeof(uint64_t) + 1;

std::string_view tail(std::string_view bytes, size_t count) {
  return bytes.substr(bytes.size() - std::min(count, bytes.size()));
}

// FNV-1a. It tells a HELLO from a cut one that the next connection's bytes have filled up.
uint64_t digest(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001B3;
  return hash;
}

bool isHello(std::string_view bytes) {
  if (bytes.size() != kHelloSize || !bytes.starts_with(kHelloMagic)) return false;
  std::string_view check = tail(bytes, sizeof(uint64_t));
  return takeNumber<uint64_t>(check) == digest(bytes.substr(0, kHelloSize - sizeof(uint64_t)));
}

std::string welcomePrefix(uint64_t nonce) {
  std::string prefix(kWelcomeMagic);
  appendNumber(prefix, nonce);
  return prefix;
}

// The leftover bytes and then the new ones. Most reads follow a whole frame, and need no copy.
std::string_view join(std::string& leftover, std::string_view bytes) {
  return leftover.empty() ? bytes : std::string_view(leftover.append(bytes));
}

// `rest` is the end of what join() returned.
void keep(std::string& leftover, std::string_view rest) {
  if (leftover.empty()) {
    leftover = rest;
  } else {
    leftover.erase(0, leftover.size() - rest.size());
  }
}

}  // namespace

void HostPipe::greet(uint64_t nonce) {
  nonce_ = nonce;
  unparsed_.clear();
  std::string hello(kHelloMagic);
  appendNumber(hello, kProtocolVersion);
  appendNumber(hello, epoch_);
  appendNumber(hello, nonce);
  appendNumber(hello, frames_.received());
  appendNumber(hello, digest(hello));
  frames_.suspend(std::string(kPadding) + hello);
}

void HostPipe::receive(std::string_view bytes, const ByteSink& deliver) {
  std::string_view input = join(unparsed_, bytes);
  if (!frames_.connected()) findWelcome(input);
  if (frames_.connected() && !frames_.parse(input, deliver)) {
    throw Error(Code::Internal, "the agent sent a malformed frame");
  }
  keep(unparsed_, input);
}

void HostPipe::findWelcome(std::string_view& input) {
  const std::string prefix = welcomePrefix(nonce_);
  const size_t start = input.find(prefix);
  if (start == std::string_view::npos || input.size() - start < kWelcomeSize) {
    input = tail(input, kWelcomeSize);
    return;
  }
  input.remove_prefix(start + prefix.size());
  const auto version = takeNumber<uint32_t>(input);
  const auto peerReceived = takeNumber<uint64_t>(input);
  const bool resumed = takeNumber<uint8_t>(input) != 0;
  if (version == 0 || version > kProtocolVersion) {
    throw Error(Code::Internal, "the agent speaks link version " + std::to_string(version));
  }
  if ((welcomed_ && !resumed) || !frames_.resume(nonce_, peerReceived)) {
    throw Error(Code::Internal, "the agent lost its place in the link");
  }
  welcomed_ = true;
}

bool GuestPipe::receive(std::string_view bytes, const ByteSink& deliver) {
  std::string_view input = join(unparsed_, bytes);
  if (frames_.connected() && !frames_.parse(input, deliver)) frames_.suspend();
  const std::string_view last = tail(input, kHelloSize);
  if (isHello(last)) {
    const bool resumed = answer(last.substr(kHelloMagic.size()));
    unparsed_.clear();
    return !resumed;
  }
  keep(unparsed_, frames_.connected() ? input : last);
  return false;
}

// Returns whether the epoch goes on.
bool GuestPipe::answer(std::string_view hello) {
  const uint32_t version = std::min(takeNumber<uint32_t>(hello), kProtocolVersion);
  const auto epoch = takeNumber<uint64_t>(hello);
  const auto nonce = takeNumber<uint64_t>(hello);
  const auto peerReceived = takeNumber<uint64_t>(hello);
  const auto welcome = [&](bool resumed) {
    std::string bytes = welcomePrefix(nonce);
    appendNumber(bytes, version);
    appendNumber(bytes, frames_.received());
    appendNumber(bytes, static_cast<uint8_t>(resumed));
    return frames_.resume(nonce, resumed ? peerReceived : 0, std::move(bytes));
  };
  if (greeted_ && epoch == epoch_ && welcome(true)) return true;
  epoch_ = epoch;
  greeted_ = true;
  frames_ = Frames();
  welcome(false);
  return false;
}

}  // namespace sandlot::link
