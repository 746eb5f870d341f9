#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "base/error.h"

namespace sandlot::http {

// Memory that many requests share. No owner gets more than half, so that one cannot starve the
// rest.
class Budget {
 public:
  // `purpose` completes "the server's memory for".
  Budget(std::string purpose, size_t limit) : purpose_(std::move(purpose)), limit_(limit) {}

  // For the bodies and the answers that this process holds whole.
  static Budget& ofRequests();

  void setLimit(size_t limit) { limit_ = limit; }

 private:
  friend class Holding;

  std::string purpose_;
  size_t limit_;
  size_t used_ = 0;
  std::map<std::string, size_t> usedBy_;
};

// One request's part of a budget, until it is destroyed. One that has a budget or its owner's half
// to itself is never refused, so whatever is legal can be done at least one at a time.
class Holding {
 public:
  // Up to `uncounted` bytes need no room.
  explicit Holding(Budget& budget, size_t uncounted = 0) : budget_(budget), uncounted_(uncounted) {}
  Holding(const Holding&) = delete;
  Holding& operator=(const Holding&) = delete;
  ~Holding() { set(0); }

  // An organization's id. Requests that have none count as one more owner.
  void setOwner(std::string owner);

  size_t bytes() const { return bytes_; }
  [[nodiscard]] bool tryRaiseTo(size_t bytes);
  // Without room it throws Code::RateLimited.
  void raiseTo(size_t bytes);
  // For memory that is in use whether or not there is room.
  void set(size_t bytes);

 private:
  size_t counted(size_t bytes) const { return bytes > uncounted_ ? bytes : 0; }

  Budget& budget_;
  size_t uncounted_;
  std::string owner_;
  size_t bytes_ = 0;
};

}  // namespace sandlot::http
