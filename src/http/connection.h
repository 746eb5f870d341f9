#pragma once

#include <memory>
#include <vector>

#include "base/stream.h"

namespace sandlot::http {

// A stream with the bytes that were read ahead, so that it can pass from one message or protocol
// to the next.
class Connection final : public Stream {
 public:
  explicit Connection(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}
  ~Connection() override { stream_->close(); }

  Task<size_t> read(std::span<char> buffer) override;
  Task<> write(std::string_view bytes) override { return stream_->write(bytes); }
  void finish() override { stream_->finish(); }
  void close() override { stream_->close(); }

  std::string_view buffered() const { return {buffer_.data() + begin_, end_ - begin_}; }
  void consume(size_t count) { begin_ += count; }
  // Reads more into the buffer. False if the stream has ended or broken. Callers that overlap
  // share one read.
  Task<bool> fill();
  // Gives a large buffer up, if it is empty.
  void shrink();
  bool broken() const { return broken_; }

 private:
  void makeRoom();

  std::shared_ptr<Stream> stream_;
  std::vector<char> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool filling_ = false;
  bool ended_ = false;
  bool broken_ = false;
  Signal filled_;
};

// Closes the stream after that time, unless the result has been destroyed.
[[nodiscard]] std::shared_ptr<void> closeAfter(std::shared_ptr<Stream> stream, Duration time);

// Reads to the end, and keeps nothing.
Task<> discardInput(Stream& stream);

// Closing a socket with unread input resets it, and the peer may lose what was sent last. This
// discards input until the peer closes too, or the time is up.
Task<> closeGently(std::shared_ptr<Stream> stream, Duration time);

}  // namespace sandlot::http
