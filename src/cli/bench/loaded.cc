#include <fmt/format.h>

#include <csignal>

#include "base/defer.h"
#include "base/ids.h"
#include "cli/bench/bench_server.h"
#include "cli/bench/cases.h"
#include "cli/discovery.h"
#include "store/sandboxes.h"

namespace sandlot::cli {
namespace {

constexpr int kRunningLoad = 50;
constexpr int kSuspendedLoad = 1000;

Task<> suspendOne(BenchServer& server, std::string& id) {
  id = co_await server.create();
  co_await server.api().perform("POST", "/sandboxes/" + id + ":suspend");
}

void linkFiles(const fs::path& from, const fs::path& to) {
  makePrivateFolder(to);
  for (const auto& entry : fs::directory_iterator(from)) {
    const fs::path copy = to / entry.path().filename();
    if (entry.is_directory()) linkFiles(entry, copy);
    if (entry.is_regular_file()) fs::create_hard_link(entry, copy);
  }
}

// The copies share all their files, so only one of them may ever be woken. Returns the last.
Task<std::string> copySuspended(fs::path dataDir, std::string original, int total) {
  std::vector<std::string> ids{original};
  const fs::path folders = dataDir / "sandboxes";
  while (std::ssize(ids) < total) {
    linkFiles(folders / original, folders / ids.emplace_back(newId("sbx_")));
  }
  const auto database = store::openSqlite(dataDir / kDatabaseFileName);
  co_await database->write([&](store::Transaction& transaction) {
    store::Sandbox record = store::findSandbox(transaction, original).value();
    for (const std::string& id : ids) {
      record.id = id;
      store::saveSandbox(transaction, record);
    }
  });
  co_return ids.back();
}

Task<> requireCount(BenchServer& server, std::string state, int count) {
  const json::array found = co_await server.api().listSandboxes("&state=" + state);
  if (std::ssize(found) != count) {
    throw Error(Code::Internal,
                fmt::format("{} sandboxes are {}, not {}", found.size(), state, count));
  }
}

Task<double> timeOneCreate(const BenchRun& run, BenchServer& server) {
  co_await run.awaitSpare();
  const Deadline start = Deadline::clock::now();
  const std::string id = co_await server.create();
  const double taken = co_await server.greet(id, start);
  co_await server.api().perform("DELETE", "/sandboxes/" + id);
  co_return taken;
}

struct Load {
  const BenchRun& run;
  int running;
  int suspended;
  Comparison& row;
  std::string sleeper;  // One of the suspended.
  std::vector<pid_t> vmms;

  Task<> compareWithEmpty(BenchServer& loaded) {
    while (std::ssize(vmms) < running) {
      run.stopIfInterrupted();
      const std::string id = co_await loaded.create();
      vmms.push_back(loaded.vmmOf(id));
    }
    const BenchServer::Work work = [&](BenchServer& empty) { return alternate(loaded, empty); };
    co_await BenchServer::serve(run, "", work);
    co_await requireCount(loaded, "running", running);
    co_await requireCount(loaded, "suspended", suspended);
    co_await loaded.api().perform("POST", "/sandboxes/" + sleeper + ":wake");
    co_await loaded.greet(sleeper, Deadline::clock::now());
  }

  // The running VMs must take no CPU from the baseline.
  Task<> alternate(BenchServer& loaded, BenchServer& empty) {
    const Defer thaw([this] { signalVmms(SIGCONT); });
    for (const Turn turn : turnsOf(run.rounds)) {
      signalVmms(turn.isMeasured ? SIGCONT : SIGSTOP);
      BenchServer& server = turn.isMeasured ? loaded : empty;
      const double taken = co_await timeOneCreate(run, server);
      turn.record(row, taken);
    }
  }

  void signalVmms(int number) const {
    for (const pid_t pid : vmms) kill(pid, number);
  }
};

}  // namespace

Task<Comparisons> benchLoaded(const BenchRun& run) {
  Comparison row{.key = "loaded", .unit = "ms"};
  Load load{run, run.scaled(kRunningLoad), run.scaled(kSuspendedLoad), row};
  row.title = fmt::format("create with {} running and {} suspended / with none", load.running,
                          load.suspended);
  row.note =
      "one sandbox was suspended, and the rest are copies of its record with hard links to its "
      "files. The baseline is a second server, timed while the running VMs are stopped by a signal";
  const fs::path folder = run.folder / "loaded";
  std::string original;
  const BenchServer::Work seed = [&](BenchServer& server) { return suspendOne(server, original); };
  co_await BenchServer::serveOn(run, folder, "", seed);
  load.sleeper = co_await copySuspended(folder, original, load.suspended);
  const BenchServer::Work work = [&](BenchServer& server) { return load.compareWithEmpty(server); };
  co_await BenchServer::serveOn(run, folder, "", work);
  co_return Comparisons{row};
}

}  // namespace sandlot::cli
