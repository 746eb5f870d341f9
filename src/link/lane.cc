#include <nghttp2/nghttp2.h>

#include "base/error.h"
#include "link/bytes.h"
#include "link/multiplexer.h"

namespace sandlot::link {
namespace {

constexpr size_t kPrefixSize = sizeof(uint32_t);
constexpr size_t kInboxLength = 256;

}  // namespace

void Lane::send(std::string message) {
  const SharedBytes whole = SharedBytes::of(std::move(message));
  send(std::span(&whole, 1));
}

void Lane::send(std::span<const SharedBytes> parts) {
  size_t size = 0;
  for (const SharedBytes& part : parts) size += part.view.size();
  if (size > kMaxMessageSize) {
    throw Error(Code::InvalidRequest, "a message to or from a sandbox may hold at most 2 MiB");
  }
  if (owner_ == nullptr || finished_) return;
  queued_ += kPrefixSize + size;
  std::string prefix;
  appendNumber(prefix, static_cast<uint32_t>(size));
  outbox_.push_back(SharedBytes::of(std::move(prefix)));
  for (const SharedBytes& part : parts) {
    if (!part.view.empty()) outbox_.push_back(part);
  }
  resume();
}

void Lane::finish() {
  if (!std::exchange(finished_, true) && owner_ != nullptr) resume();
}

void Lane::resume() {
  if (!announced_) owner_->announce(*this);
  nghttp2_session_resume_data(owner_->session_, id_);
  owner_->wake();
}

void Lane::emit(size_t count, Frames& frames) {
  const bool wasFull = !hasRoom();
  queued_ -= count;
  while (count > 0) {
    std::string_view& rest = outbox_.front().view;
    const std::string_view part = rest.substr(0, count);
    frames.write(part);
    count -= part.size();
    rest.remove_prefix(part.size());
    if (rest.empty()) outbox_.pop_front();
  }
  if (wasFull && hasRoom()) changed();
}

void Lane::accept(std::string_view bytes) {
  if (discarding_) return credit(bytes.size());
  unparsed_ += unparsed_.empty() ? parse(bytes) : bytes;
  changed();
}

// Returns what the inbox had no room for.
std::string_view Lane::parse(std::string_view bytes) {
  const auto fill = [&](std::string& target, size_t size) {
    const std::string_view part = bytes.substr(0, size - target.size());
    target += part;
    bytes.remove_prefix(part.size());
    return target.size() == size;
  };
  while (!bytes.empty() && inbox_.size() < kInboxLength && fill(prefix_, kPrefixSize)) {
    std::string_view prefix = prefix_;
    const auto length = takeNumber<uint32_t>(prefix);
    if (length > longestMessage) {
      if (owner_ != nullptr) owner_->violation_ = "a message is too long";
      return {};
    }
    if (partial_.empty()) partial_.reserve(std::min<size_t>(length, kLaneWindow));
    if (!fill(partial_, length)) break;
    inbox_.push_back(std::exchange(partial_, {}));
    prefix_.clear();
  }
  return bytes;
}

std::optional<std::string> Lane::receive() {
  if (inbox_.empty()) {
    // The reader waits for this very message, which may be larger than the window.
    const size_t arrived = prefix_.size() + partial_.size();
    credit(arrived - std::exchange(prepaid_, arrived));
    return std::nullopt;
  }
  std::string message = std::move(inbox_.front());
  inbox_.pop_front();
  if (inbox_.empty() && !unparsed_.empty()) unparsed_ = std::string(parse(unparsed_));
  credit(kPrefixSize + message.size() - std::exchange(prepaid_, 0));
  return message;
}

void Lane::credit(size_t count) {
  if (owner_ == nullptr || count == 0) return;
  nghttp2_session_consume_stream(owner_->session_, id_, count);
  owner_->wake();
}

void Lane::close() {
  onChange = nullptr;
  while (receive()) continue;
  discarding_ = true;
  if (owner_ == nullptr) return;
  if (owner_->side_ == Multiplexer::Side::Guest) return finish();
  // The last words may go out on their own, if they are few.
  if (finished_ && peerFinished_ && queued_ <= kLaneWindow / 2) return;
  nghttp2_submit_rst_stream(owner_->session_, NGHTTP2_FLAG_NONE, id_, NGHTTP2_CANCEL);
  owner_->wake();
  owner_->remove(id_, true);
}

void Lane::changed() const {
  if (onChange) onChange();
}

}  // namespace sandlot::link
