#include "link/host/agent.h"

#include "base/crypto.h"
#include "base/text.h"
#include "link/host/caller.h"

// No method here is itself a coroutine, so its task does not need the Agent to stay alive.
namespace sandlot::link {
namespace {

constexpr size_t kEntropySize = 64;
constexpr size_t kInputPiece = 128 << 10;
constexpr size_t kProcessListLimit = 8 << 20;
constexpr Duration kClockTolerance = 1s;
constexpr int kClockAttempts = 3;

// A request that waited for a boot carried an old time, so a slow one is made again.
Task<> sendIdentity(Agent agent, Identity identity) {
  IdentifyRequest request{std::move(identity)};
  for (int attempts = 0; attempts < kClockAttempts; ++attempts) {
    request.time = now();
    request.entropy = randomBytes(kEntropySize);
    Call call = makeCall(agent, Method::Identify, request);
    co_await tell(std::move(call));
    if (now() - request.time < kClockTolerance) break;
  }
}

Task<> sendInput(Agent agent, std::string id, std::string bytes) {
  std::string_view rest = bytes;
  do {
    const InputRequest request{id, rest.substr(0, kInputPiece)};
    Call call = makeCall(agent, Method::WriteInput, request, Repeat::Harmful);
    co_await tell(std::move(call));
    rest.remove_prefix(request.bytes.size());
  } while (!rest.empty());
}

Task<uint32_t> askPid(Call call) {
  const Number pid = co_await ask<Number>(std::move(call));
  co_return static_cast<uint32_t>(pid.value);
}

void makeText(Command& command) {
  for (std::string* text : {&command.id, &command.cwd, &command.user, &command.tag}) {
    *text = validUtf8(*text);
  }
  for (std::string& argument : command.arguments) argument = validUtf8(argument);
  for (const auto& [name, value] : std::exchange(command.environment, {})) {
    command.environment[validUtf8(name)] = validUtf8(value);
  }
}

Task<ProcessInfo> askProcess(Call call) {
  ProcessInfo process = co_await ask<ProcessInfo>(std::move(call));
  makeText(process.command);
  co_return process;
}

Task<std::vector<ProcessInfo>> askProcesses(Call call) {
  auto processes = co_await askList<ProcessInfo>(std::move(call), kProcessListLimit);
  for (ProcessInfo& process : processes) makeText(process.command);
  co_return processes;
}

}  // namespace

Task<> Agent::identify(Identity identity) const { return sendIdentity(*this, std::move(identity)); }

Task<> Agent::flush() const { return tell(makeCall(*this, Method::Flush, Nothing())); }

Task<> Agent::shutDown(Duration grace) const {
  const Duration patience = std::min(patience_, Duration::max() - grace) + grace;
  return tell(makeCall(Agent(endpoint_, patience), Method::ShutDown, ShutDownRequest{grace},
                       Repeat::Harmful));
}

Task<Usage> Agent::usage() const { return ask<Usage>(makeCall(*this, Method::Usage, Nothing())); }

Task<uint32_t> Agent::start(Command command) const {
  return askPid(makeCall(*this, Method::Start, command));
}

Task<> Agent::writeInput(std::string id, std::string bytes) const {
  return sendInput(Agent(endpoint_, Duration::max()), std::move(id), std::move(bytes));
}

Task<> Agent::closeInput(std::string id) const {
  return tell(makeCall(*this, Method::CloseInput, Name{std::move(id)}, Repeat::Harmful));
}

Task<> Agent::signal(std::string id, int number) const {
  const SignalRequest request{std::move(id), number};
  return tell(makeCall(*this, Method::Signal, request, Repeat::Harmful));
}

Task<> Agent::resize(std::string id, TerminalSize size) const {
  return tell(makeCall(*this, Method::Resize, ResizeRequest{std::move(id), size}));
}

Task<std::vector<ProcessInfo>> Agent::processes() const {
  return askProcesses(makeCall(*this, Method::ListProcesses, Nothing()));
}

Task<ProcessInfo> Agent::process(std::string id) const {
  return findProcess({.id = std::move(id)});
}

Task<ProcessInfo> Agent::findProcess(ProcessSelector selector) const {
  return askProcess(makeCall(*this, Method::FindProcess, selector));
}

}  // namespace sandlot::link
