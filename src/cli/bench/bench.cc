#include <algorithm>
#include <cmath>

#include "base/scratch_folder.h"
#include "base/text.h"
#include "cli/bench/subject.h"
#include "cli/output.h"
#include "cli/server.h"
#include "vmm/host.h"

namespace sandlot::cli {
namespace {

constexpr int kIdleSandboxes = 20;

struct Side {
  std::unique_ptr<Subject> subject;
  std::vector<double> createMs;
  double idleMib = 0;

  // By the nearest rank.
  double percentile(double share) const {
    std::vector<double> sorted = createMs;
    std::ranges::sort(sorted);
    return sorted.at(static_cast<size_t>(std::ceil(share * static_cast<double>(sorted.size()))) -
                     1);
  }

  json::object timesJson() const {
    return {{"p50", percentile(0.5)}, {"p95", percentile(0.95)}, {"p99", percentile(0.99)}};
  }

  std::string timesText() const {
    return fmt::format("{:.0f} / {:.0f} / {:.0f}", percentile(0.5), percentile(0.95),
                       percentile(0.99));
  }
};

struct Run {
  vmm::Platform platform;
  Side served;
  Side bare;
  int rounds = 0;
  bool interrupted = false;

  double createRatio() const { return served.percentile(0.5) / bare.percentile(0.5); }
  double memoryRatio() const { return served.idleMib / bare.idleMib; }
};

Task<> noteInterruption(std::shared_ptr<Run> run) {
  co_await stopSignal();
  run->interrupted = true;
}

Task<Duration> createAndRun(const Run& run, Side& side) {
  if (run.interrupted) throw Error(Code::ServiceUnavailable, "the benchmark was interrupted");
  return side.subject->createAndRun();
}

// Round 0 fills the host's caches and is not counted. Who goes first alternates.
Task<> timeCreates(Run& run) {
  Side* order[] = {&run.served, &run.bare};
  for (int round = 0; round <= run.rounds; ++round) {
    for (Side* side : order) {
      const Duration taken = co_await createAndRun(run, *side);
      if (round > 0) side->createMs.push_back(taken / 1.0ms);
      co_await side->subject->deleteAll();
    }
    std::swap(order[0], order[1]);
  }
}

// The proportional set size counts a page that several processes share once in all.
Task<> weighIdle(Run& run, Side& side) {
  for (int count = 0; count < kIdleSandboxes; ++count) co_await createAndRun(run, side);
  const std::vector<pid_t> pids = co_await side.subject->processes();
  uint64_t kib = 0;
  for (const pid_t pid : pids) {
    kib += numberFieldOf(readFile(fmt::format("/proc/{}/smaps_rollup", pid)), "Pss");
  }
  side.idleMib = static_cast<double>(kib) / 1024 / kIdleSandboxes;
  co_await side.subject->deleteAll();
}

Task<> measure(Run& run, Settings settings, fs::path folder) {
  run.bare.subject = co_await startBare(settings, folder / "bare", run.platform);
  run.served.subject = co_await startServed(settings, folder / "served");
  complain(fmt::format("timing {} creates on each side", run.rounds));
  co_await timeCreates(run);
  complain(fmt::format("weighing {} idle sandboxes on each side", kIdleSandboxes));
  co_await weighIdle(run, run.served);
  co_await weighIdle(run, run.bare);
}

json::object toJson(const Run& run) {
  return {{"vmm", run.platform.vmm},
          {"vmm_version", run.platform.version},
          {"isolation", run.platform.isolation},
          {"hardware",
           {{"cpu", run.platform.cpu},
            {"cpus", vmm::hostCpuCount()},
            {"memory_mib", vmm::hostMemoryMib()}}},
          {"rounds", run.rounds},
          {"ratios", {{"create", run.createRatio()}, {"memory", run.memoryRatio()}}},
          {"cases",
           {{"create",
             {{"unit", "ms"}, {"sandlot", run.served.timesJson()}, {"bare", run.bare.timesJson()}}},
            {"memory",
             {{"unit", "MiB"},
              {"sandboxes", kIdleSandboxes},
              {"sandlot", run.served.idleMib},
              {"bare", run.bare.idleMib}}}}}};
}

std::string toText(const Run& run) {
  const auto number = [](double value, int decimals) {
    return fmt::format("{:.{}f}", value, decimals);
  };
  return fmt::format("{} {}, isolation {}; {}, {} CPUs; {} rounds\n\n", run.platform.vmm,
                     run.platform.version, run.platform.isolation, run.platform.cpu,
                     vmm::hostCpuCount(), run.rounds) +
         formatTable(
             {{"CASE", "SANDLOT", "BARE VMM", "ADDED", "RATIO"},
              {"create to first output, ms (p50 / p95 / p99)", run.served.timesText(),
               run.bare.timesText(),
               number(run.served.percentile(0.5) - run.bare.percentile(0.5), 0),
               number(run.createRatio(), 2)},
              {"memory of an idle sandbox, MiB", number(run.served.idleMib, 1),
               number(run.bare.idleMib, 1), number(run.served.idleMib - run.bare.idleMib, 1),
               number(run.memoryRatio(), 2)}});
}

}  // namespace

Task<int> bench(Settings settings, int rounds, bool asJson) {
  settings.cacheDir = fs::absolute(settings.cacheDir);
  fs::create_directories(settings.cacheDir);
  // In the cache, so that both sides link the very same snapshot.
  const ScratchFolder scratch(settings.cacheDir);
  const auto run = std::make_shared<Run>();
  run->rounds = rounds;
  spawn(noteInterruption(run));
  const auto failure = co_await attempt(measure(*run, settings, scratch.path()));
  if (run->served.subject) co_await run->served.subject->close();
  if (run->bare.subject) co_await run->bare.subject->close();
  if (failure) throw Error(*failure);
  if (asJson) printJson(toJson(*run));
  if (!asJson) print(toText(*run));
  co_return 0;
}

}  // namespace sandlot::cli
