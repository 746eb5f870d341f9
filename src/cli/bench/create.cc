#include "cli/bench/create.h"

#include "base/text.h"
#include "cli/bench/bench_server.h"
#include "cli/bench/subject.h"
#include "vmm/launch.h"

namespace sandlot::cli {
namespace {

constexpr int kIdleSandboxes = 20;

class Served final : public Subject {
 public:
  explicit Served(BenchServer& server) : server_(server) {}

  Task<double> createAndRun() override {
    const Deadline start = Deadline::clock::now();
    const std::string id = co_await server_.create();
    ids_.push_back(id);
    co_return co_await server_.greet(id, start);
  }

  Task<std::vector<pid_t>> processes() override {
    std::vector<pid_t> pids{server_.pid()};
    for (const std::string& id : ids_) {
      pids.push_back(
          vmm::MachineRecord::read(server_.folder() / "sandboxes" / id).value().process.pid);
    }
    co_return pids;
  }

  Task<> deleteAll() override {
    ids_.clear();
    return server_.deleteAll();
  }

 private:
  BenchServer& server_;
  std::vector<std::string> ids_;
};

// Round 0 fills the host's caches and is not counted. Who goes first alternates.
Task<Comparison> timeCreates(const BenchRun& run, Subject& served, Subject& bare) {
  Comparison row{"create", "create to first output / a bare VM's", "ms"};
  Subject* order[] = {&served, &bare};
  for (int round = 0; round <= run.rounds; ++round) {
    for (Subject* side : order) {
      run.stopIfInterrupted();
      const double taken = co_await side->createAndRun();
      if (round > 0) (side == &served ? row.measured : row.baseline).push_back(taken);
      co_await side->deleteAll();
    }
    std::swap(order[0], order[1]);
  }
  co_return row;
}

// The proportional set size counts a page that several processes share once in all.
Task<double> weighIdle(const BenchRun& run, Subject& side) {
  for (int count = 0; count < kIdleSandboxes; ++count) {
    run.stopIfInterrupted();
    co_await side.createAndRun();
  }
  const std::vector<pid_t> pids = co_await side.processes();
  uint64_t kib = 0;
  for (const pid_t pid : pids) {
    kib += numberFieldOf(readFile(fmt::format("/proc/{}/smaps_rollup", pid)), "Pss");
  }
  co_await side.deleteAll();
  co_return static_cast<double>(kib) / 1024 / kIdleSandboxes;
}

Task<> measureCreates(const BenchRun& run, BenchServer& server, Subject& bare,
                      std::vector<Comparison>& rows) {
  Served served(server);
  rows.push_back(co_await timeCreates(run, served, bare));
  const double servedMib = co_await weighIdle(run, served);
  const double bareMib = co_await weighIdle(run, bare);
  rows.push_back({"memory",
                  fmt::format("memory of each of {} idle sandboxes / a bare VM's", kIdleSandboxes),
                  "MiB",
                  {servedMib},
                  {bareMib}});
}

}  // namespace

Task<std::vector<Comparison>> benchCreate(const BenchRun& run) {
  const auto bare = co_await startBare(run.settings, run.folder / "bare");
  std::vector<Comparison> rows;
  const BenchServer::Work work = [&](BenchServer& server) {
    return measureCreates(run, server, *bare, rows);
  };
  const auto failure = co_await attempt(BenchServer::serve(run, "", work));
  co_await attempt(bare->deleteAll());
  if (failure) throw Error(*failure);
  co_return rows;
}

}  // namespace sandlot::cli
