#include "http/budget.h"

#include <fmt/format.h>

#include <cstdint>

#include "http/exchange.h"

namespace sandlot::http {
namespace {

// Ordinary requests are below this, and so go on while large ones are refused.
constexpr size_t kUncountedBytes = 64 << 10;

}  // namespace

// Never destroyed, like the loop whose tasks use it.
Budget& Budget::ofRequests() {
  static auto* const budget = new Budget("large requests and answers", SIZE_MAX);
  return *budget;
}

void Holding::setOwner(std::string owner) {
  const size_t held = bytes_;
  set(0);
  owner_ = std::move(owner);
  set(held);
}

bool Holding::tryRaiseTo(size_t bytes) {
  if (bytes <= bytes_) return true;
  const auto fits = [&](size_t used, size_t limit) {
    const size_t byOthers = used - counted(bytes_);
    return counted(bytes) == 0 || byOthers == 0 || byOthers + bytes <= limit;
  };
  const auto own = budget_.usedBy_.find(owner_);
  const size_t usedByOwner = own == budget_.usedBy_.end() ? 0 : own->second;
  if (!fits(budget_.used_, budget_.limit_) || !fits(usedByOwner, budget_.limit_ / 2)) return false;
  set(bytes);
  return true;
}

void Holding::raiseTo(size_t bytes) {
  if (tryRaiseTo(bytes)) return;
  throw Error(Code::RateLimited,
              fmt::format("the server's memory for {} is taken: {} MiB, of which one organization "
                          "may use half; try again with fewer at once",
                          budget_.purpose_, budget_.limit_ >> 20));
}

void Holding::set(size_t bytes) {
  const size_t before = counted(std::exchange(bytes_, bytes));
  if (before == counted(bytes)) return;
  budget_.used_ = budget_.used_ - before + counted(bytes);
  size_t& usedByOwner = budget_.usedBy_[owner_];
  usedByOwner = usedByOwner - before + counted(bytes);
  if (usedByOwner == 0) budget_.usedBy_.erase(owner_);
}

const std::shared_ptr<Holding>& Exchange::holding() {
  if (!holding_) holding_ = std::make_shared<Holding>(Budget::ofRequests(), kUncountedBytes);
  return holding_;
}

}  // namespace sandlot::http
