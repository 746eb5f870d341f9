#include "cli/bench/bench.h"

#include <algorithm>
#include <cmath>

#include "base/scratch_folder.h"
#include "base/text.h"
#include "cli/bench/create.h"
#include "cli/bench/download.h"
#include "cli/bench/fleet.h"
#include "cli/bench/fork.h"
#include "cli/bench/interpreter.h"
#include "cli/bench/pooled.h"
#include "cli/bench/rebuild.h"
#include "cli/output.h"
#include "vmm/drivers.h"
#include "vmm/host.h"

namespace sandlot::cli {
namespace {

struct NamedCase {
  std::string_view name;
  BenchCase* measure;
  bool onlyIfNamed = false;  // It takes minutes.
};

constexpr NamedCase kCases[] = {
    {"create", benchCreate},
    {"fork", benchFork},
    {"fork-disk", benchForkWithDisk, true},
    {"pool", benchPooled},
    {"interpreter", benchInterpreter},
    {"download", benchDownload},
    {"rebuild", benchRebuild},
    {"fleet", benchFleet},
};

// By the nearest rank.
double percentile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.at(static_cast<size_t>(std::ceil(share * static_cast<double>(values.size()))) - 1);
}

double ratioOf(const Comparison& row) {
  return percentile(row.measured, 0.5) / percentile(row.baseline, 0.5);
}

json::object spreadJson(const std::vector<double>& values) {
  return {{"p50", percentile(values, 0.5)},
          {"p95", percentile(values, 0.95)},
          {"p99", percentile(values, 0.99)}};
}

std::string spreadText(const std::vector<double>& values) {
  if (values.size() == 1) return fmt::format("{:.1f}", values.front());
  return fmt::format("{:.1f} / {:.1f} / {:.1f}", percentile(values, 0.5), percentile(values, 0.95),
                     percentile(values, 0.99));
}

json::object toJson(const vmm::Platform& platform, int rounds,
                    const std::vector<Comparison>& rows) {
  json::object ratios;
  json::object cases;
  for (const Comparison& row : rows) {
    ratios[row.key] = ratioOf(row);
    cases[row.key] = {{"title", row.title},
                      {"unit", row.unit},
                      {"measured", spreadJson(row.measured)},
                      {"baseline", spreadJson(row.baseline)}};
  }
  return {{"vmm", platform.vmm},
          {"vmm_version", platform.version},
          {"isolation", platform.isolation},
          {"hardware",
           {{"cpu", platform.cpu},
            {"cpus", vmm::hostCpuCount()},
            {"memory_mib", vmm::hostMemoryMib()}}},
          {"rounds", rounds},
          {"ratios", ratios},
          {"cases", cases}};
}

std::string toText(const vmm::Platform& platform, int rounds, const std::vector<Comparison>& rows) {
  std::vector<std::vector<std::string>> table{{"CASE", "UNIT", "MEASURED", "BASELINE", "RATIO"}};
  for (const Comparison& row : rows) {
    table.push_back({row.title, row.unit, spreadText(row.measured), spreadText(row.baseline),
                     fmt::format("{:.2f}", ratioOf(row))});
  }
  return fmt::format("{} {}, isolation {}; {}, {} CPUs; p50 / p95 / p99 of {} rounds\n\n",
                     platform.vmm, platform.version, platform.isolation, platform.cpu,
                     vmm::hostCpuCount(), rounds) +
         formatTable(table);
}

Task<> noteInterruption(std::shared_ptr<BenchRun> run) {
  co_await stopSignal();
  run->interrupted = true;
}

}  // namespace

std::string benchCaseNames() {
  std::vector<std::string_view> names;
  for (const NamedCase& each : kCases) names.push_back(each.name);
  return fmt::to_string(fmt::join(names, ", "));
}

void BenchOptions::select(const std::string& name) {
  if (std::ranges::count(kCases, name, &NamedCase::name) == 0) {
    throw Error(Code::InvalidRequest, quote(name) + " is not one of " + benchCaseNames());
  }
  cases.insert(name);
}

Task<int> bench(Settings settings, BenchOptions options, bool asJson) {
  settings.cacheDir = fs::absolute(settings.cacheDir);
  fs::create_directories(settings.cacheDir);
  const vmm::Cgroups none;
  const vmm::Choice choice = co_await vmm::chooseDriver(settings.vmm, none, settings.dataDir);
  const auto run = std::make_shared<BenchRun>();
  run->settings = settings;
  run->rounds = options.rounds;
  run->postgresUrl = options.postgresUrl;
  spawn(noteInterruption(run));

  std::vector<Comparison> rows;
  for (const NamedCase& each : kCases) {
    if (options.cases.empty() ? each.onlyIfNamed : !options.cases.contains(std::string(each.name)))
      continue;
    complain(fmt::format("measuring {}", each.name));
    // In the cache, so that all sides link the very same snapshot.
    const ScratchFolder scratch(settings.cacheDir);
    run->folder = scratch.path();
    const std::vector<Comparison> found = co_await each.measure(*run);
    rows.insert(rows.end(), found.begin(), found.end());
  }
  if (asJson) printJson(toJson(choice.driver->platform(), options.rounds, rows));
  if (!asJson) print(toText(choice.driver->platform(), options.rounds, rows));
  co_return 0;
}

}  // namespace sandlot::cli
