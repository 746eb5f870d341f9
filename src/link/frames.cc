#include "link/frames.h"

#include "link/bytes.h"

namespace sandlot::link {
namespace {

constexpr size_t kHeaderSize = sizeof(uint32_t) + sizeof(uint64_t);
constexpr size_t kTrailerSize = sizeof(uint64_t);
// A whole frame fits the largest write that virtio-serial takes.
constexpr size_t kMaxPayload = (32 << 10) - kHeaderSize - kTrailerSize;
// What a frame costs beyond its payload, so that tiny ones are bounded too.
constexpr size_t kFrameCost = 128;
constexpr size_t kAcknowledgeEvery = Frames::kReplayLimit / 8;

}  // namespace

void Frames::write(std::string_view bytes) {
  while (!bytes.empty()) {
    if (released_ + kept_.size() == sealed_ || kept_.back().size() == kHeaderSize + kMaxPayload) {
      kept_.emplace_back(kHeaderSize, '\0');
      keptCost_ += kFrameCost;
    }
    std::string& frame = kept_.back();
    const std::string_view part = bytes.substr(0, kHeaderSize + kMaxPayload - frame.size());
    // Growing by steps would copy bulk data again and again.
    if (part.size() > kMaxPayload / 8) frame.reserve(kHeaderSize + kMaxPayload + kTrailerSize);
    frame += part;
    keptCost_ += part.size();
    bytes.remove_prefix(part.size());
  }
}

bool Frames::resume(uint64_t nonce, uint64_t peerReceived, std::string greeting) {
  suspend(std::move(greeting));
  if (peerReceived > sealed_ || !release(peerReceived)) return false;
  next_ = peerReceived;
  nonce_ = nonce;
  unacknowledgedCost_ = 0;
  connected_ = true;
  return true;
}

void Frames::suspend(std::string greeting) {
  connected_ = false;
  progress_ = 0;
  control_ = std::move(greeting);
}

bool Frames::release(uint64_t count) {
  if (count < released_) return false;
  for (; released_ < count; ++released_) {
    keptCost_ -= kept_.front().size() - kHeaderSize - kTrailerSize + kFrameCost;
    kept_.pop_front();
  }
  return true;
}

void Frames::stamp(std::string& frame) {
  storeNumber(frame, 0, static_cast<uint32_t>(frame.size() - kHeaderSize - kTrailerSize));
  storeNumber(frame, sizeof(uint32_t), received_);
  storeNumber(frame, frame.size() - kTrailerSize, nonce_ ^ next_);
  unacknowledgedCost_ = 0;
}

std::string_view Frames::output() {
  if (!control_.empty() || !connected_) return control_;
  if (next_ == released_ + kept_.size()) {
    if (unacknowledgedCost_ < kAcknowledgeEvery) return {};
    control_.resize(kHeaderSize + kTrailerSize);
    stamp(control_);
    return control_;
  }
  std::string& frame = kept_[next_ - released_];
  if (next_ == sealed_) {
    frame.append(kTrailerSize, '\0');
    ++sealed_;
  }
  if (progress_ == 0) stamp(frame);
  return std::string_view(frame).substr(progress_);
}

void Frames::sent(size_t count) {
  if (!control_.empty()) {
    control_.erase(0, count);
  } else if ((progress_ += count) == kept_[next_ - released_].size()) {
    progress_ = 0;
    ++next_;
  }
}

bool Frames::parse(std::string_view& input, const ByteSink& deliver) {
  while (input.size() >= kHeaderSize) {
    std::string_view rest = input;
    const auto length = takeNumber<uint32_t>(rest);
    const auto peerReceived = takeNumber<uint64_t>(rest);
    if (length > kMaxPayload) return false;
    if (rest.size() < length + kTrailerSize) break;
    const std::string_view payload = rest.substr(0, length);
    rest.remove_prefix(length);
    if (takeNumber<uint64_t>(rest) != (nonce_ ^ received_)) return false;
    if (peerReceived > next_ || !release(peerReceived)) return false;
    input = rest;
    if (payload.empty()) continue;
    ++received_;
    unacknowledgedCost_ += length + kFrameCost;
    deliver(payload);
  }
  return true;
}

}  // namespace sandlot::link
