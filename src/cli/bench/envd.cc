// Sandlot beside envd, which is E2B's own agent.

#include <fmt/format.h>

#include "api/e2b/destination.h"
#include "base/text.h"
#include "cli/bench/bench_server.h"
#include "cli/bench/cases.h"
#include "cli/bench/e2b_client.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

constexpr uint16_t kPeerPort = 49984;
constexpr Duration kPeerStartPatience = 2min;
constexpr int kPeerCommandsPerRound = 3;
constexpr int kMostPeerRounds = 3;
constexpr int kSmallFiles = 200;
constexpr size_t kSmallFileSize = 1024;

// It has the priority that E2B gives it. With -isnotfc it asks for no metadata and exports no logs.
constexpr const char* kStartPeer =
    "mv /var/tmp/envd /usr/local/bin; chmod +x /usr/local/bin/envd; sync; "
    "nice -n -20 envd -isnotfc -port {} >/var/tmp/envd.log 2>&1 & echo $! >/run/envd.pid";

class Contest {
 public:
  Contest(const BenchRun& run, BenchServer& server, const E2bSandbox& sandbox, Comparisons& rows)
      : run_(run),
        own_(server.address(), sandbox, api::e2b::kEnvdPort),
        peer_(server.address(), sandbox, kPeerPort),
        rows_(rows) {}

  Task<> hold() {
    co_await startPeer();
    co_await timeCommands();
    co_await timeSmallWrites();
    co_await weigh("envd_memory", "the agent's memory in the guest, after those calls / envd's");
    co_await timeOutput();
    co_await timeTransfers();
    co_await weigh("envd_memory_after", "the same after the large ones / envd's");
    rows_.front().note =
        "envd runs in the same VM and is reached through the port proxy, which costs it a TCP "
        "connection in the guest for each call. It also does its HTTP, JSON and base64 in the "
        "guest, where emulation slows them, and Sandlot does them on the host";
  }

 private:
  E2bClient& sideOf(Turn turn) { return turn.isMeasured ? own_ : peer_; }
  std::vector<Turn> fewTurns() const { return turnsOf(std::min(run_.rounds, kMostPeerRounds)); }
  // The round that only fills the caches is a short one.
  int sizeOf(Turn turn, int usual) const { return turn.counts ? run_.scaled(usual) : 1; }
  Task<std::string> asRoot(std::string script) { return outputOf(own_.runnerAs("root"), script); }

  Task<> startPeer() {
    const std::string program = readFile(run_.envd);
    co_await own_.upload("/var/tmp/envd", program, 1);
    co_await asRoot(fmt::format(kStartPeer, kPeerPort));
    const Deadline limit = after(kPeerStartPatience);
    while (Deadline::clock::now() < limit) {
      co_await run_.settle();
      const auto failure = co_await attempt(peer_.checkHealth());
      if (!failure) co_return;
      const auto ended = co_await attempt(requirePeerAlive());
      if (ended) break;
    }
    const std::string log = co_await asRoot("tail -c 200 /var/tmp/envd.log");
    throw Error(Code::InvalidRequest,
                fmt::format("{} did not come up as envd, which must be a static x86-64 program; "
                            "it said {}",
                            run_.envd.string(), quote(log)));
  }

  Task<> requirePeerAlive() { co_await asRoot("kill -0 $(</run/envd.pid)"); }

  Task<> timeCommands() {
    Comparison row{"envd_command", "an E2B command / by envd, through the port proxy", "ms"};
    for (const Turn turn : turnsOf(run_.rounds * kPeerCommandsPerRound)) {
      run_.stopIfInterrupted();
      const double taken = co_await timeGreeting(sideOf(turn).runnerAs("user"));
      turn.record(row, taken);
    }
    rows_.push_back(row);
  }

  Task<> timeSmallWrites() {
    const std::string_view block = bulkBlock();
    Comparison row{"envd_writes",
                   fmt::format("{} writes of a small file / by envd", run_.scaled(kSmallFiles)),
                   "ms"};
    for (const Turn turn : fewTurns()) {
      const int count = sizeOf(turn, kSmallFiles);
      co_await run_.settle();
      const Deadline start = Deadline::clock::now();
      for (int number = 0; number < count; ++number) {
        co_await sideOf(turn).upload(fmt::format("/home/user/small/{:04}", number),
                                     block.substr(number * kSmallFileSize, kSmallFileSize), 1);
      }
      turn.record(row, millisecondsSince(start));
      const std::string written = co_await asRoot("cd /home/user; cat small/*; rm -r small; sync");
      if (written != block.substr(0, count * kSmallFileSize)) {
        throw Error(Code::Internal, "the small files do not hold what was written");
      }
    }
    rows_.push_back(row);
  }

  Task<> timeOutput() {
    Comparison row{"envd_stream", describeBlocks(run_.scaled(kBulkBlocks)) + " of output / by envd",
                   "ms"};
    co_await prepareBulkOutput(own_.runnerAs("user"));
    for (const Turn turn : fewTurns()) {
      co_await run_.settle();
      const double taken =
          co_await timeBulkOutput(sideOf(turn).runnerAs("user"), sizeOf(turn, kBulkBlocks));
      turn.record(row, taken);
    }
    rows_.push_back(row);
  }

  Task<> timeTransfers() {
    const std::string size = describeBlocks(run_.scaled(kBulkBlocks));
    const std::string path = "/home/user/large";
    Comparison up{"envd_upload", "an upload of " + size + " / by envd", "ms"};
    Comparison down{"envd_download", "a download of " + size + " / by envd", "ms"};
    for (const Turn turn : fewTurns()) {
      const int blocks = sizeOf(turn, kBulkBlocks);
      co_await run_.settle();
      Deadline start = Deadline::clock::now();
      co_await sideOf(turn).upload(path, bulkBlock(), blocks);
      turn.record(up, millisecondsSince(start));
      co_await asRoot("sync");

      BulkCheck check(blocks);
      const OutputSink sink = [&](std::string_view bytes) { check.feed(bytes); };
      start = Deadline::clock::now();
      co_await sideOf(turn).download(path, sink);
      check.finish();
      turn.record(down, millisecondsSince(start));
      co_await asRoot("rm " + path + "; sync");
    }
    rows_.insert(rows_.end(), {up, down});
  }

  Task<double> residentMibOf(std::string pid) {
    const std::string status = co_await asRoot("cat /proc/" + pid + "/status");
    co_return static_cast<double>(numberFieldOf(status, "VmRSS")) / 1024;
  }

  Task<> weigh(std::string key, std::string title) {
    const double own = co_await residentMibOf("1");
    const double peer = co_await residentMibOf("$(</run/envd.pid)");
    rows_.push_back({key, title, "MiB", {own}, {peer}});
  }

  const BenchRun& run_;
  E2bClient own_;
  E2bClient peer_;
  Comparisons& rows_;
};

Task<> measureEnvd(const BenchRun& run, BenchServer& server, Comparisons& rows) {
  const E2bSandbox sandbox = co_await createForE2b(server.address(), "base");
  Contest contest(run, server, sandbox, rows);
  co_await contest.hold();
}

}  // namespace

Task<Comparisons> benchEnvd(const BenchRun& run) {
  if (!run.envd.empty()) co_return co_await BenchServer::measure(run, measureEnvd);
  complain("skipping envd: it needs --envd PATH");
  co_return Comparisons();
}

}  // namespace sandlot::cli
