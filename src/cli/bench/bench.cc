#include "cli/bench/bench.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/descriptor_limit.h"
#include "base/scratch_folder.h"
#include "base/text.h"
#include "cli/bench/cases.h"
#include "cli/bench/report.h"
#include "cli/output.h"
#include "vmm/drivers.h"

namespace sandlot::cli {
namespace {

struct NamedCase {
  std::string_view name;
  BenchCase* measure;
  bool onlyIfNamed = false;
  std::string_view unlessNamed;  // A case that gives the same rows.
};

// The last three keep what those names have always measured.
constexpr NamedCase kCases[] = {
    {"create", benchCreate},
    {"pooled", benchPooled},
    {"exec", benchExec},
    {"burst", benchBurst},
    {"fork", benchFork},
    {"wake", benchWake},
    {"snapshot_pause", benchSnapshotPause},
    {"snapshot_size", benchSnapshotSize},
    {"stream", benchStream},
    {"memory", benchMemory},
    {"loaded", benchLoaded},
    {"idle", benchIdle},
    {"open_streams", benchOpenStreams},
    {"envd", benchEnvd},
    {"interpreter", benchInterpreter},
    {"download", benchDownload},
    {"rebuild", benchRebuild},
    {"fleet", benchFleet},
    {"fork-disk", benchForkWithDisk, true},
    {"create", benchMemoryOfFew, true, "memory"},
    {"fork", benchSnapshotPause, true, "snapshot_pause"},
    {"pool", benchPooled, true, "pooled"},
};

bool isChosen(const NamedCase& each, const std::set<std::string>& names) {
  if (names.empty()) return !each.onlyIfNamed;
  return names.contains(std::string(each.name)) && !names.contains(std::string(each.unlessNamed));
}

// A mistake must not show only after minutes of measuring.
void checkBenchOptions(const BenchOptions& options) {
  if (options.scalePercent > 100) {
    throw Error(Code::InvalidRequest, "--scale is a percentage, from 1 to 100");
  }
  if (!options.envd.empty() && !fs::is_regular_file(options.envd)) {
    throw Error(Code::InvalidRequest,
                "--envd must name envd's binary, and " + quote(options.envd) + " is not a file");
  }
}

Task<> noteInterruption(std::shared_ptr<BenchRun> run) {
  co_await stopSignal();
  run->interrupted = true;
}

}  // namespace

std::string benchCaseNames() {
  std::vector<std::string_view> names;
  for (const NamedCase& each : kCases) {
    if (std::ranges::count(names, each.name) == 0) names.push_back(each.name);
  }
  return fmt::to_string(fmt::join(names, ", "));
}

void BenchOptions::select(const std::string& name) {
  if (std::ranges::count(kCases, name, &NamedCase::name) == 0) {
    throw Error(Code::InvalidRequest, quote(name) + " is not one of " + benchCaseNames());
  }
  cases.insert(name);
}

Task<int> bench(Settings settings, BenchOptions options, bool asJson) {
  checkBenchOptions(options);
  raiseDescriptorLimit();
  settings.cacheDir = fs::absolute(settings.cacheDir);
  fs::create_directories(settings.cacheDir);
  const vmm::Cgroups none;
  const vmm::Choice choice = co_await vmm::chooseDriver(settings.vmm, none, settings.dataDir);
  const auto run = std::make_shared<BenchRun>();
  run->settings = settings;
  run->rounds = options.rounds;
  run->scalePercent = options.scalePercent;
  run->postgresUrl = options.postgresUrl;
  run->envd = options.envd;
  spawn(noteInterruption(run));

  Comparisons rows;
  for (const NamedCase& each : kCases) {
    if (!isChosen(each, options.cases)) continue;
    complain(fmt::format("measuring {}", each.unlessNamed.empty() ? each.name : each.unlessNamed));
    // In the cache, so that all sides link the very same snapshot.
    const ScratchFolder scratch(settings.cacheDir);
    run->folder = scratch.path();
    const Comparisons found = co_await each.measure(*run);
    rows.insert(rows.end(), found.begin(), found.end());
  }
  const vmm::Platform& platform = choice.driver->platform();
  if (asJson) printJson(reportAsJson(platform, *run, rows));
  if (!asJson) print(reportAsText(platform, *run, rows));
  co_return 0;
}

}  // namespace sandlot::cli
