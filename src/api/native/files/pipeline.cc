#include "api/native/files/pipeline.h"

namespace sandlot::api::native {
namespace {

constexpr size_t kMaxSteps = 32;

bool covers(std::string_view upper, std::string_view lower) {
  return lower.starts_with(upper) &&
         (upper.empty() || lower.size() == upper.size() || lower[upper.size()] == '/');
}

bool overlap(const std::vector<std::string>& left, const std::vector<std::string>& right) {
  for (const std::string& one : left) {
    for (const std::string& other : right) {
      if (covers(one, other) || covers(other, one)) return true;
    }
  }
  return false;
}

}  // namespace

Task<> Pipeline::add(std::vector<std::string> names, Task<> step) {
  while (steps_.size() >= kMaxSteps) co_await shortened_.wait();
  if (failure_) throw Error(*failure_);
  steps_.emplace_back().names = std::move(names);
  spawn(run(std::prev(steps_.end()), std::move(step)));
}

Task<> Pipeline::finish() {
  while (!steps_.empty()) co_await shortened_.wait();
  if (failure_) throw Error(*failure_);
}

Task<> Pipeline::run(Position position, Task<> step) {
  while (Step* obstacle = obstacleTo(position)) co_await obstacle->ended.wait();
  if (!failure_) {
    auto failure = co_await attempt(std::move(step));
    if (!failure_) failure_ = std::move(failure);
  }
  steps_.erase(position);
  shortened_.notify();
}

Pipeline::Step* Pipeline::obstacleTo(Position position) {
  for (auto earlier = position; earlier != steps_.begin();) {
    if (overlap((--earlier)->names, position->names)) return &*earlier;
  }
  return nullptr;
}

}  // namespace sandlot::api::native
