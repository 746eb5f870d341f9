// The cases that run commands, through the API and straight over the link.

#include "cli/bench/cases.h"
#include "cli/bench/subject.h"

namespace sandlot::cli {
namespace {

// Each is so short that one a round would be mostly noise.
constexpr int kCommandsPerRound = 10;

struct Runners {
  Runner served;
  Runner bare;

  const Runner& of(Turn turn) const { return turn.isMeasured ? served : bare; }
};

Task<Runners> createBoth(Subjects sides) {
  Runners runners;
  runners.served = co_await sides.served.create();
  co_await sides.bare.prepare(1);
  runners.bare = co_await sides.bare.create();
  co_return runners;
}

Task<> timeCommands(const BenchRun& run, Subjects sides, Comparison& row) {
  const Runners runners = co_await createBoth(sides);
  co_await run.awaitSpare();
  for (const Turn turn : turnsOf(run.rounds * kCommandsPerRound)) {
    run.stopIfInterrupted();
    const double taken = co_await timeGreeting(runners.of(turn));
    turn.record(row, taken);
  }
}

Task<> timeStreams(int blocks, const BenchRun& run, Subjects sides, Comparison& row) {
  const Runners runners = co_await createBoth(sides);
  co_await prepareBulkOutput(runners.served);
  co_await prepareBulkOutput(runners.bare);
  for (const Turn turn : turnsOf(run.rounds)) {
    co_await run.settle();
    const double taken = co_await timeBulkOutput(runners.of(turn), blocks);
    turn.record(row, taken);
  }
}

}  // namespace

Task<Comparisons> benchExec(const BenchRun& run) {
  return compareWithBare(run, {"exec", "a command through the API / straight over the link", "ms"},
                         timeCommands);
}

Task<Comparisons> benchStream(const BenchRun& run) {
  const int blocks = run.scaled(kBulkBlocks);
  const std::string title = describeBlocks(blocks) + " of output through the API / over the link";
  return compareWithBare(run, {"stream", title, "ms"}, std::bind_front(timeStreams, blocks));
}

}  // namespace sandlot::cli
