#include "cli/bench/pooled.h"

#include "cli/bench/bench_server.h"

namespace sandlot::cli {
namespace {

constexpr Duration kLookAgain = 100ms;

Task<> setPool(const BenchRun& run, BenchServer& server, int size) {
  json::object request;
  request["template_name"] = "base";
  request["target_ready_slots"] = size;
  while (true) {
    run.stopIfInterrupted();
    const json::value pool = co_await server.api().send("PUT", "/admin/api/v1/warm-pools", request);
    if (const auto problem = getOptional<std::string>(pool, "problem"))
      throw Error(Code::Internal, *problem);
    if (get<int>(pool, "ready_slots") == size) co_return;
    co_await sleepFor(kLookAgain);
  }
}

struct Times {
  double create = 0;
  double command = 0;
};

Task<Times> timeCreate(const BenchRun& run, BenchServer& server, bool pooled) {
  co_await setPool(run, server, pooled ? 1 : 0);
  Times times;
  const Deadline start = Deadline::clock::now();
  const std::string id = co_await server.create();
  times.create = co_await server.greet(id, start);
  times.command = co_await server.greet(id, Deadline::clock::now());
  const json::value record = co_await server.api().get("/sandboxes/" + id);
  if ((record.at("started_from") == "pool") != pooled) {
    throw Error(Code::Internal, "the sandbox did not start in the way that was to be timed");
  }
  co_await server.deleteAll();
  co_return times;
}

// Round 0 fills the host's caches and is not counted.
Task<> measurePooled(const BenchRun& run, BenchServer& server, Comparison& toSnapshot,
                     Comparison& toCommand) {
  for (int round = 0; round <= run.rounds; ++round) {
    const Times restored = co_await timeCreate(run, server, false);
    const Times pooled = co_await timeCreate(run, server, true);
    if (round == 0) continue;
    toSnapshot.measured.push_back(pooled.create);
    toSnapshot.baseline.push_back(restored.create);
    toCommand.measured.push_back(pooled.create);
    toCommand.baseline.push_back(pooled.command);
  }
}

}  // namespace

Task<std::vector<Comparison>> benchPooled(const BenchRun& run) {
  std::vector<Comparison> rows{
      {"pool_to_snapshot", "create to first output, from the pool / from the snapshot", "ms"},
      {"pooled", "create to first output, from the pool / the command alone", "ms"}};
  const BenchServer::Work work = [&](BenchServer& server) {
    return measurePooled(run, server, rows[0], rows[1]);
  };
  co_await BenchServer::serve(run, "", work);
  co_return rows;
}

}  // namespace sandlot::cli
