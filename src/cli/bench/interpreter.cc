#include <algorithm>

#include "api/e2b/destination.h"
#include "base/text.h"
#include "cli/bench/bench_server.h"
#include "cli/bench/cases.h"
#include "cli/bench/e2b_client.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

// A cold start takes many seconds under emulation.
constexpr int kMostCellRounds = 3;

// Prints milliseconds. The client's own start is left out.
constexpr const char* kColdStart = R"(
import time
from jupyter_client.manager import start_new_kernel
start = time.monotonic()
manager, client = start_new_kernel(startup_timeout=600)
shown = []
client.execute_interactive("6 * 7", output_hook=shown.append)
print(round((time.monotonic() - start) * 1000))
manager.shutdown_kernel(now=True)
assert any(each["content"].get("data") == {"text/plain": "42"} for each in shown)
)";

constexpr uint16_t kCellPort = 49999;

Task<E2bSandbox> createInterpreter(BenchServer& server) {
  return createForE2b(server.address(), "code-interpreter-v1");
}

Task<double> timeFirstCell(BenchServer& server) {
  const E2bSandbox sandbox = co_await createInterpreter(server);
  E2bClient client(server.address(), sandbox, kCellPort);
  const std::string cell = R"({"code": "6 * 7"})";
  const Deadline start = Deadline::clock::now();
  const std::string events = co_await client.post("/execute", "application/json", cell);
  const double elapsed = millisecondsSince(start);
  if (events.find(R"("text": "42")") == std::string::npos) {
    throw Error(Code::Internal, "the cell's result was wrong: " + events);
  }
  co_await server.deleteAll();
  co_return elapsed;
}

Task<double> timeColdKernel(BenchServer& server) {
  const E2bSandbox sandbox = co_await createInterpreter(server);
  const std::string id = api::e2b::fromE2bId(sandbox.id);
  const std::string output = co_await server.run(id, "python3 -c " + shellQuote(kColdStart));
  co_await server.deleteAll();
  co_return parseNumber<int>(trim(output)).value();
}

Task<> measureFirstCells(const BenchRun& run, BenchServer& server, Comparisons& rows) {
  Comparison row{"interpreter", "first run_code / a kernel started cold", "ms"};
  // This one makes the template if need be, and fills the host's caches.
  co_await timeFirstCell(server);
  for (int round = 0; round < std::min(run.rounds, kMostCellRounds); ++round) {
    run.stopIfInterrupted();
    const double warm = co_await timeFirstCell(server);
    const double cold = co_await timeColdKernel(server);
    row.measured.push_back(warm);
    row.baseline.push_back(cold);
  }
  rows = {row};
}

}  // namespace

Task<Comparisons> benchInterpreter(const BenchRun& run) {
  return BenchServer::measure(run, measureFirstCells);
}

}  // namespace sandlot::cli
