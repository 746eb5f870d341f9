#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace sandlot {

// Owns a file descriptor. Its reads and writes block.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int descriptor) : descriptor_(descriptor) {}
  Fd(Fd&& other) noexcept : descriptor_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd() { close(); }

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }
  int release() { return std::exchange(descriptor_, -1); }
  void close();

  Fd duplicate() const;
  uint64_t size() const;
  void resize(uint64_t size) const;
  void sync() const;
  // Returns 0 at the end.
  size_t read(std::span<char> buffer) const;
  std::string readToEnd() const;
  void write(std::string_view bytes) const;
  // Fills the whole buffer or throws.
  void readAt(uint64_t offset, std::span<char> buffer) const;
  void writeAt(uint64_t offset, std::string_view bytes) const;

 private:
  int descriptor_ = -1;
};

struct Pipe {
  Fd reader;
  Fd writer;

  static Pipe make();
};

}  // namespace sandlot
