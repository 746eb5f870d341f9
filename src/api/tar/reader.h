#pragma once

#include "api/tar/entry.h"

struct archive;

namespace sandlot::api::tar {

// Reads a tar, or a gzipped one, that nobody trusts. Its names have passed containedName(). A
// damaged archive, a device and a FIFO throw Code::InvalidRequest.
//
// libarchive asks for input through a callback that cannot wait. So the reader stays further ahead
// than one call can need, and no thread is tied up by a slow source.
class Reader {
 public:
  explicit Reader(Source source);

  // Nothing once the source has ended too.
  Task<std::optional<Entry>> next();
  // The next piece of the present file, or empty at its end. All pieces but the last are full.
  Task<std::string> read();

  static constexpr size_t kPieceSize = 128 << 10;

 private:
  Task<> open();
  Task<> readAhead(size_t wanted);
  Task<> drain();
  ssize_t lend(const void** bytes);
  [[noreturn]] void fail() const;

  Source source_;
  bool sourceEnded_ = false;
  std::deque<std::string> blocks_;
  size_t buffered_ = 0;
  std::string lent_;
  bool starved_ = false;
  uint64_t unread_ = 0;  // Of the present file.
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace sandlot::api::tar
