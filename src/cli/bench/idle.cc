// What a server costs while it only waits.

#include <fmt/format.h>

#include "cli/bench/bench_server.h"
#include "cli/bench/cases.h"
#include "cli/bench/host_usage.h"

namespace sandlot::cli {
namespace {

constexpr int kIdleSeconds = 20;
constexpr int kOpenStreams = 1000;
constexpr int kStreamsInOneSandbox = 250;
constexpr int kProbesPerRound = 2;
// It holds the FIFO before it greets, so no line that is written after that is lost.
constexpr const char* kWaiter = "exec 3<>/dev/shm/gate; echo hi; read line <&3; echo bye";

Task<> measureIdle(const BenchRun& run, BenchServer& server, Comparisons& rows) {
  const std::string id = co_await server.create();
  co_await server.greet(id, Deadline::clock::now());
  co_await run.awaitSpare();
  const pid_t vmm = server.vmmOf(id);
  const double serverCpu = cpuMilliseconds(server.pid());
  const double serverWakeUps = wakeUps(server.pid());
  const double vmmCpu = cpuMilliseconds(vmm);
  const int seconds = run.scaled(kIdleSeconds);
  co_await sleepFor(1s * seconds);
  const auto add = [&](const char* key, const char* title, const char* unit, double value) {
    rows.push_back({key, title, unit, {value}});
  };
  add("idle_memory", "an idle server's resident memory", "MiB", residentMib(server.pid()));
  add("idle_cpu", "its CPU time", "ms/s", (cpuMilliseconds(server.pid()) - serverCpu) / seconds);
  add("idle_wakeups", "its wake-ups", "1/s", (wakeUps(server.pid()) - serverWakeUps) / seconds);
  add("idle_sandbox_cpu", "an idle sandbox's CPU time", "ms/s",
      (cpuMilliseconds(vmm) - vmmCpu) / seconds);
  rows.front().note =
      fmt::format("the server was watched for {} s, with one idle sandbox", seconds);
}

// Commands that have said something, and wait with their streams open.
class Waiters {
 public:
  Waiters(const BenchRun& run, BenchServer& server) : run_(run), server_(server) {}

  Task<> createSandboxes(int streams) {
    for (int left = streams; left > 0; left -= kStreamsInOneSandbox) {
      const std::string id = co_await server_.create();
      co_await server_.run(id, "mkfifo /dev/shm/gate");
      rooms_.emplace_back(id, std::min(left, kStreamsInOneSandbox));
    }
  }

  // Starts `work` once all streams are open, and then sees each to its end.
  Task<> holdDuring(Task<> work) {
    std::vector<Task<>> tasks;
    for (Room& room : rooms_) {
      for (int number = 0; number < room.streams; ++number) tasks.push_back(hold(room));
    }
    tasks.push_back(direct(std::move(work)));
    return allOf(std::move(tasks));
  }

 private:
  struct Room {
    Room(std::string id, int streams) : id(std::move(id)), streams(streams) {}

    std::string id;
    int streams;
    Mutex starting;
  };

  Task<> hold(Room& room) {
    auto turn = co_await room.starting.lock();
    run_.stopIfInterrupted();
    std::string text;
    const OutputSink sink = [&](std::string_view bytes) {
      text += bytes;
      turn.reset();
    };
    const Runner runner = server_.runnerIn(room.id);
    co_await runner(kWaiter, sink);
    if (text != "hi\nbye\n") throw commandFailed(kWaiter);
  }

  Task<> direct(Task<> work) {
    const auto failure = co_await attempt(workAndRelease(std::move(work)));
    if (!failure) co_return;
    // Nothing else would end the streams.
    co_await attempt(server_.deleteAll());
    throw Error(*failure);
  }

  Task<> workAndRelease(Task<> work) {
    // This task is the last in each queue.
    for (Room& room : rooms_) co_await room.starting.lock();
    co_await std::move(work);
    for (const Room& room : rooms_) {
      co_await server_.run(room.id, fmt::format("seq {} 1<>/dev/shm/gate", room.streams));
    }
  }

  const BenchRun& run_;
  BenchServer& server_;
  std::deque<Room> rooms_;
};

struct Probe {
  std::vector<double> commands;
  double serverMib = 0;
};

Task<> probe(const BenchRun& run, BenchServer& server, std::string id, int rounds, Probe& into) {
  co_await run.awaitSpare();
  into.serverMib = residentMib(server.pid());
  for (int count = 0; count < rounds * kProbesPerRound; ++count) {
    const double taken = co_await timeGreeting(server.runnerIn(id));
    into.commands.push_back(taken);
  }
}

Task<> measureOpenStreams(const BenchRun& run, BenchServer& server, Comparisons& rows) {
  const int count = run.scaled(kOpenStreams);
  Waiters waiters(run, server);
  co_await waiters.createSandboxes(count);
  const std::string id = co_await server.create();
  co_await timeGreeting(server.runnerIn(id));
  Probe none;
  Probe many;
  co_await probe(run, server, id, run.rounds, none);
  co_await waiters.holdDuring(probe(run, server, id, 2 * run.rounds, many));
  const double kibEach = (many.serverMib - none.serverMib) * 1024 / count;
  co_await probe(run, server, id, run.rounds, none);
  rows.push_back({"open_streams",
                  fmt::format("a command beside {} open output streams / beside none", count), "ms",
                  many.commands, none.commands,
                  "half of the baseline was taken before the streams, and half after"});
  rows.push_back({"open_stream_memory", "the server's memory for each stream", "KiB", {kibEach}});
}

}  // namespace

Task<Comparisons> benchIdle(const BenchRun& run) { return BenchServer::measure(run, measureIdle); }

Task<Comparisons> benchOpenStreams(const BenchRun& run) {
  return BenchServer::measure(run, measureOpenStreams);
}

}  // namespace sandlot::cli
