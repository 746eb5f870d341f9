#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/async.h"
#include "base/fd.h"

namespace sandlot {

// Bytes in both directions. One task may read while another writes.
class Stream {
 public:
  virtual ~Stream() = default;

  // Returns 0 at the end.
  virtual Task<size_t> read(std::span<char> buffer) = 0;
  virtual Task<> write(std::string_view bytes) = 0;
  // Tells the other side that nothing more will be written.
  virtual void finish() = 0;
  // Ends both directions. Waiting reads and writes throw.
  virtual void close() = 0;
};

// A socket, pipe or other pollable descriptor on the event loop. It is made non-blocking.
class FdStream final : public Stream {
 public:
  explicit FdStream(Fd descriptor);
  ~FdStream() override;

  Task<size_t> read(std::span<char> buffer) override;
  Task<> write(std::string_view bytes) override;
  void finish() override;
  void close() override;

  // Waits until a read would not block.
  Task<> readable();
  int descriptor() const;

 private:
  struct Watch;
  std::unique_ptr<Watch> watch_;
};

}  // namespace sandlot
