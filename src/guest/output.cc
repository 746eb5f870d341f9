#include "guest/output.h"

#include <malloc.h>

namespace sandlot::guest {
namespace {

constexpr Duration kHoldLapse = 30s;
constexpr size_t kWorthReturning = 1 << 20;

}  // namespace

void Output::append(link::OutputKind kind, link::SharedBytes bytes) {
  const size_t cost = bytes.view.size() + link::kChunkCost;
  chunks_.push_back({kind, std::move(bytes), written_});
  written_ += cost;
  total_ += cost;
  shrinkTo(kKeptLimit);
  wakeReaders();
}

void Output::end(link::Exit exit) {
  exit_ = exit;
  wakeReaders();
}

void Output::shrinkTo(size_t target) {
  while (cost() > target && (!holder_ || first_ <= held_)) {
    total_ -= chunks_.front().bytes.view.size() + link::kChunkCost;
    chunks_.pop_front();
    ++first_;
  }
}

size_t Output::costAfter(uint64_t sequence) const {
  const uint64_t next = std::max(sequence + 1, first_);
  return next > last() ? 0 : written_ - at(next).costBefore;
}

void Output::reserve() {
  hold("", 0);
  awaitHolder();
}

uint64_t Output::attach(Reader& reader, std::optional<uint64_t> after) {
  const bool returning = holder_ == reader.id;
  const uint64_t start = after.value_or(returning ? held_ : delivered_);
  if (onlyReader_ == "") onlyReader_ = reader.id;
  if (onlyReader_ != reader.id) onlyReader_.reset();
  readers_.push_back(&reader);
  reader.acknowledged = start <= last() ? start : 0;
  delivered_ = std::max(delivered_, reader.acknowledged);
  const bool succeeding = !after && lapse_;
  if (returning || succeeding || !holder_ || holder_->empty()) hold(reader.id, reader.acknowledged);
  return start;
}

void Output::acknowledge(Reader& reader, uint64_t sequence) {
  reader.acknowledged = std::max(reader.acknowledged, std::min(sequence, last()));
  delivered_ = std::max(delivered_, reader.acknowledged);
  if (holder_ == reader.id) hold(reader.id, reader.acknowledged);
}

void Output::detach(Reader& reader) {
  std::erase(readers_, &reader);
  const auto same = [&](const Reader* other) { return other->id == reader.id; };
  if (holder_ == reader.id && std::ranges::none_of(readers_, same)) awaitHolder();
}

void Output::release(const std::string& reader, uint64_t delivered) {
  delivered_ = std::max(delivered_, std::min(delivered, last()));
  if (holder_ == reader || holder_ == "") passHold();
  if (exit_ && onlyReader_ == reader) dropDelivered();
}

void Output::dropDelivered() {
  const size_t before = cost();
  shrinkTo(costAfter(delivered_));
  // free() alone leaves the guest's programs without these pages.
  if (before - cost() >= kWorthReturning) malloc_trim(0);
}

void Output::hold(std::string reader, uint64_t acknowledged) {
  holder_ = std::move(reader);
  held_ = acknowledged;
  lapse_.reset();
  released_();
}

// To the reader that has been attached longest.
void Output::passHold() {
  if (!readers_.empty()) return hold(readers_.front()->id, readers_.front()->acknowledged);
  holder_.reset();
  lapse_.reset();
  released_();
}

void Output::awaitHolder() {
  lapse_.emplace(kHoldLapse, [this] { passHold(); });
}

void Output::wakeReaders() const {
  for (const Reader* reader : readers_) reader->wake();
}

}  // namespace sandlot::guest
