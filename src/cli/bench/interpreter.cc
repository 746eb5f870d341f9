#include "cli/bench/interpreter.h"

#include <algorithm>

#include "api/e2b/destination.h"
#include "base/text.h"
#include "cli/bench/bench_server.h"

namespace sandlot::cli {
namespace {

// A cold start takes many seconds under emulation.
constexpr int kMaxRounds = 5;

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

Task<std::string> post(std::string url, http::RequestHead head, std::string body) {
  http::Client client(http::Url::parse(url));
  head.headers.set("Content-Type", "application/json");
  const http::Response response = co_await client.fetch(head, body);
  if (response.status >= 300) throw Error(Code::Internal, head.target + ": " + response.body);
  co_return response.body;
}

// As E2B's SDKs do it.
Task<json::value> create(const ServerAddress& address) {
  http::RequestHead head{"POST", "/sandboxes"};
  head.headers.set("X-API-KEY", address.e2bApiKey);
  const std::string request = R"({"templateID": "code-interpreter-v1", "timeout": 3600})";
  const std::string answer = co_await post(address.url, head, request);
  co_return json::parse(answer);
}

Task<double> timeFirstCell(BenchServer& server) {
  const json::value sandbox = co_await create(server.address());
  http::RequestHead head{"POST", "/execute"};
  head.headers.set("E2b-Sandbox-Id", getText(sandbox, "sandboxID"));
  head.headers.set("E2b-Sandbox-Port", "49999");
  head.headers.set("X-Access-Token", getText(sandbox, "envdAccessToken"));
  const std::string cell = R"({"code": "6 * 7"})";
  const Deadline start = Deadline::clock::now();
  const std::string events = co_await post(server.address().dataUrl, head, cell);
  const double elapsed = millisecondsSince(start);
  if (events.find(R"("text": "42")") == std::string::npos) {
    throw Error(Code::Internal, "the cell's result was wrong: " + events);
  }
  co_await server.deleteAll();
  co_return elapsed;
}

Task<double> timeColdKernel(BenchServer& server) {
  const json::value sandbox = co_await create(server.address());
  const std::string id = api::e2b::fromE2bId(getText(sandbox, "sandboxID"));
  const std::vector<std::string> command{"python3", "-c", kColdStart};
  const BenchServer::Output output = co_await server.run(id, command);
  co_await server.deleteAll();
  co_return parseNumber<int>(trim(output.text)).value();
}

Task<> measureFirstCells(const BenchRun& run, BenchServer& server, Comparison& row) {
  // This one makes the template if need be, and fills the host's caches.
  co_await timeFirstCell(server);
  for (int round = 0; round < std::min(run.rounds, kMaxRounds); ++round) {
    run.stopIfInterrupted();
    const double warm = co_await timeFirstCell(server);
    const double cold = co_await timeColdKernel(server);
    row.measured.push_back(warm);
    row.baseline.push_back(cold);
  }
}

}  // namespace

Task<std::vector<Comparison>> benchInterpreter(const BenchRun& run) {
  std::vector<Comparison> rows{
      {"interpreter", "first run_code / a kernel started cold (5 rounds at most)", "ms"}};
  const BenchServer::Work work = [&](BenchServer& server) {
    return measureFirstCells(run, server, rows[0]);
  };
  co_await BenchServer::serve(run, "", work);
  co_return rows;
}

}  // namespace sandlot::cli
