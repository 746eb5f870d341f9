#include "cli/bench/case.h"

namespace sandlot::cli {
namespace {

constexpr Duration kSettlingTime = 250ms;
constexpr Duration kSpareTime = 1s;

}  // namespace

std::vector<Turn> turnsOf(int rounds) {
  std::vector<Turn> turns;
  for (int round = 0; round <= rounds; ++round) {
    const bool measuredFirst = round % 2 == 0;
    turns.push_back({measuredFirst, round > 0});
    turns.push_back({!measuredFirst, round > 0});
  }
  return turns;
}

Task<> BenchRun::settle() const {
  stopIfInterrupted();
  co_await sleepFor(kSettlingTime * scalePercent / 100);
}

Task<> BenchRun::awaitSpare() const {
  stopIfInterrupted();
  co_await sleepFor(kSpareTime * scalePercent / 100);
}

}  // namespace sandlot::cli
