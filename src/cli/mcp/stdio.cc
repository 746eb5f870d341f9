#include "cli/mcp/stdio.h"

#include <unistd.h>

#include "api/mcp/messages.h"
#include "cli/embedded/server.h"
#include "cli/job.h"
#include "cli/mcp/bridge.h"
#include "cli/output.h"

namespace sandlot::cli {
namespace {

constexpr size_t kReadBytes = 64 << 10;
// For the answers that are due when the input ends. Clients wait about two seconds for the exit.
constexpr Duration kLastAnswersTime = 1s;
constexpr Duration kCleanUpTime = 30s;

Task<> readMessages(std::shared_ptr<McpBridge> bridge) {
  std::string buffer(kReadBytes, '\0');
  std::string line;
  bool isTooLong = false;
  for (bool ended = false; !ended;) {
    const size_t count = co_await offload([&] { return readInput(buffer); });
    ended = count == 0;
    std::string_view bytes = ended ? "\n" : std::string_view(buffer).substr(0, count);
    while (!bytes.empty()) {
      const std::string_view part = bytes.substr(0, bytes.find('\n'));
      isTooLong |= line.size() + part.size() > api::mcp::kMaxMessageBytes;
      if (!isTooLong) line += part;
      if (part.size() == bytes.size()) break;
      bytes.remove_prefix(part.size() + 1);
      if (std::exchange(isTooLong, false)) {
        co_await bridge->refuseLongLine();
      } else {
        co_await bridge->take(std::move(line));
      }
      line.clear();
    }
  }
  co_await bridge->drain(after(kLastAnswersTime));
}

// Until the input ends, or a signal comes.
Task<> bridgeTo(ServerAddress address) {
  const auto bridge = std::make_shared<McpBridge>(std::move(address));
  Job reading(readMessages(bridge));
  co_await reading.wait();
  bridge->cancelAll();
}

Task<> bridgeToOwn(Server& server) {
  const auto failure = co_await attempt(bridgeTo(server.address()));
  Job deleting(deleteEverything(std::make_shared<ApiClient>(server.address())));
  co_await deleting.wait(after(kCleanUpTime));
  if (failure) throw Error(*failure);
}

}  // namespace

Task<int> serveMcp(ServerFlags flags) {
  const auto address = chooseServer(flags);
  catchStopSignals();
  if (isatty(STDIN_FILENO) != 0) {
    complain("waiting for MCP messages; an agent's program should start this. Ctrl-D ends it");
  }
  if (address) {
    if (flags.vmm || flags.accelerator) {
      complain("--vmm and --accel do not apply: the server at " + address->url + " has its own");
    }
    co_await bridgeTo(*address);
  } else {
    const Settings settings = loadSettings(flags);
    const std::function<Task<>(Server&)> use = bridgeToOwn;
    co_await withEmbeddedServer(settings, use);
  }
  co_return 0;
}

}  // namespace sandlot::cli
