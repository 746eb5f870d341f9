#pragma once

#include "base/fd.h"
#include "guest/dispatcher.h"

namespace sandlot::guest {

// A process's stdin. Each write is answered once the process has taken it.
class Input {
 public:
  // Without a descriptor it is closed from the start.
  explicit Input(Fd descriptor) : descriptor_(std::move(descriptor)) {}

  void write(std::string_view bytes, Reply reply);
  // After what is waiting has been written.
  void close();
  // At once. What is waiting fails.
  void abandon();

 private:
  struct Pending {
    std::string bytes;
    size_t written = 0;
    Reply reply;
  };

  void flush();

  Fd descriptor_;
  std::optional<Watch> watch_;
  std::deque<Pending> pending_;
  size_t pendingSize_ = 0;
  bool closing_ = false;
};

}  // namespace sandlot::guest
