#include "node/builder/build_log.h"

#include "base/text.h"

namespace sandlot::node {
namespace {

constexpr size_t kMaxLineBytes = 4096;
constexpr size_t kMaxRelayedCost = 8 << 20;
constexpr size_t kEntryCost = 100;
constexpr size_t kRecentLines = 20;

// Without colours and other control characters, which would act on the reader's terminal.
std::string plainText(std::string_view line) {
  line = line.substr(0, kMaxLineBytes);
  std::string text;
  for (size_t at = 0; at < line.size(); ++at) {
    const auto byte = static_cast<unsigned char>(line[at]);
    if (line.substr(at).starts_with("\x1b[")) {
      at += 2;
      while (at < line.size() && line[at] >= ' ' && line[at] < '@') ++at;
    } else if (byte == '\t' || (byte >= ' ' && byte != 0x7f)) {
      text += line[at];
    }
  }
  return validUtf8(text);
}

}  // namespace

void BuildLog::say(std::string_view step, std::string_view text, log::Level level) {
  for (const std::string_view line : split(text, '\n')) {
    entries_.push_back({now(), level, std::string(step), plainText(line)});
  }
  changed_.notify();
}

void BuildLog::relay(std::string_view step, std::string_view line) {
  if (recentStep_ != step) recent_.clear();
  recentStep_ = step;
  if (recent_.size() == kRecentLines) recent_.pop_front();
  const std::string& text = recent_.emplace_back(plainText(line));
  if (relayedCost_ > kMaxRelayedCost) return;
  say(step, text);
  relayedCost_ += text.size() + kEntryCost;
  if (relayedCost_ > kMaxRelayedCost) {
    say(step,
        fmt::format("The log has reached {} MiB, so further output is left out. The build goes on.",
                    kMaxRelayedCost >> 20),
        log::Level::Warning);
  }
}

std::string BuildLog::lastOutput(std::string_view step) const {
  return recentStep_ == step ? fmt::format("{}", fmt::join(recent_, "\n")) : "";
}

void LineRelay::take(std::string_view bytes) {
  for (const char byte : bytes) {
    const bool ends = byte == '\n' || byte == '\r';
    if (!ends) line_ += byte;
    if (ends || line_.size() == kMaxLineBytes) flush();
  }
}

void LineRelay::flush() {
  if (!line_.empty()) log_.relay(step_, std::exchange(line_, {}));
}

}  // namespace sandlot::node
