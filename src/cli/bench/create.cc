// The cases that start VMs, through a server and without one.

#include <fmt/format.h>

#include "cli/bench/cases.h"
#include "cli/bench/host_usage.h"
#include "cli/bench/subject.h"
#include "vmm/host.h"

namespace sandlot::cli {
namespace {

constexpr int kBurstSize = 20;
constexpr int kMostBurstRounds = 5;
constexpr int kIdleSandboxes = 100;
constexpr int kFewIdleSandboxes = 20;

Task<> createAndGreet(Subject& side, Deadline start, double& latest) {
  const Runner runner = co_await side.create();
  const double taken = co_await greet(runner, start);
  latest = std::max(latest, taken);
}

// Returns the milliseconds to the last output. They must have been prepared.
Task<double> createAtOnce(Subject& side, int count) {
  double latest = 0;
  const Deadline start = Deadline::clock::now();
  std::vector<Task<>> creates;
  for (int number = 0; number < count; ++number) {
    creates.push_back(createAndGreet(side, start, latest));
  }
  co_await allOf(std::move(creates));
  co_return latest;
}

Task<> timeCreates(int count, int rounds, const BenchRun& run, Subjects sides, Comparison& row) {
  for (const Turn turn : turnsOf(rounds)) {
    Subject& side = sides.of(turn);
    const int wanted = turn.counts ? count : 1;
    co_await side.prepare(wanted);
    co_await run.awaitSpare();
    const double taken = co_await createAtOnce(side, wanted);
    turn.record(row, taken);
    co_await side.deleteAll();
  }
}

Task<double> weighIdle(const BenchRun& run, Subject& side, int count) {
  co_await side.prepare(count);
  const auto cpus = static_cast<int>(vmm::hostCpuCount());
  for (int left = count; left > 0; left -= cpus) {
    run.stopIfInterrupted();
    co_await createAtOnce(side, std::min(left, cpus));
  }
  co_await run.awaitSpare();
  double mib = 0;
  for (const pid_t pid : side.processes()) mib += proportionalMib(pid);
  co_await side.deleteAll();
  co_return mib / count;
}

// One after the other, or the sides would share pages.
Task<> weighBoth(int count, const BenchRun& run, Subjects sides, Comparison& row) {
  const double served = co_await weighIdle(run, sides.served, count);
  const double bare = co_await weighIdle(run, sides.bare, count);
  row.note = "proportional set sizes, without the one spare VMM that each side keeps";
  row.measured = {served};
  row.baseline = {bare};
}

Task<Comparisons> compareMemory(const BenchRun& run, int count) {
  const std::string title =
      fmt::format("memory of each of {} idle sandboxes, server included / a bare VM's", count);
  return compareWithBare(run, {"memory", title, "MiB"}, std::bind_front(weighBoth, count));
}

}  // namespace

Task<Comparisons> benchCreate(const BenchRun& run) {
  return compareWithBare(run, {"create", "create to first output / a bare VM's", "ms"},
                         std::bind_front(timeCreates, 1, run.rounds));
}

Task<Comparisons> benchBurst(const BenchRun& run) {
  const int count = run.scaled(kBurstSize);
  const int rounds = std::min(run.rounds, kMostBurstRounds);
  const std::string title = fmt::format("{} creates at once, to the last output / bare VMs", count);
  return compareWithBare(run, {"burst", title, "ms"}, std::bind_front(timeCreates, count, rounds));
}

Task<Comparisons> benchMemory(const BenchRun& run) {
  return compareMemory(run, run.scaled(kIdleSandboxes));
}

Task<Comparisons> benchMemoryOfFew(const BenchRun& run) {
  return compareMemory(run, run.scaled(kFewIdleSandboxes));
}

}  // namespace sandlot::cli
