#include "cli/bench/bench_server.h"
#include "cli/bench/cases.h"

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
  co_await run.awaitSpare();
  Times times;
  const Deadline start = Deadline::clock::now();
  const std::string id = co_await server.create();
  times.create = co_await server.greet(id, start);
  co_await run.awaitSpare();
  times.command = co_await server.greet(id, Deadline::clock::now());
  const json::value record = co_await server.api().get("/sandboxes/" + id);
  if ((record.at("started_from") == "pool") != pooled) {
    throw Error(Code::Internal, "the sandbox did not start in the way that was to be timed");
  }
  co_await server.deleteAll();
  co_return times;
}

Task<> measurePooled(const BenchRun& run, BenchServer& server, Comparisons& rows) {
  Comparison toCommand{"pooled", "create to first output, from the pool / the command alone", "ms"};
  Comparison toSnapshot{"pool_to_snapshot",
                        "create to first output, from the pool / from the snapshot", "ms"};
  for (const Turn turn : turnsOf(run.rounds)) {
    const Times times = co_await timeCreate(run, server, turn.isMeasured);
    turn.record(toSnapshot, times.create);
    if (!turn.isMeasured || !turn.counts) continue;
    toCommand.measured.push_back(times.create);
    toCommand.baseline.push_back(times.command);
  }
  rows = {toCommand, toSnapshot};
}

}  // namespace

Task<Comparisons> benchPooled(const BenchRun& run) {
  return BenchServer::measure(run, measurePooled);
}

}  // namespace sandlot::cli
