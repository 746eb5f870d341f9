// The methods of process.Process.

#include <fmt/format.h>

#include <csignal>
#include <cstring>

#include "api/e2b/envd/rpc_stream.h"
#include "base/crypto.h"
#include "base/ids.h"
#include "base/text.h"
#include "link/host/abandonable.h"
#include "link/host/starting.h"

namespace sandlot::api::e2b::envd {
namespace {

constexpr size_t kCommandLimit = 1 << 20;  // For its arguments and variables together.
constexpr size_t kItemLimit = 32768;
constexpr size_t kNameLimit = 4096;
constexpr std::string_view kKeepAliveEvent = R"({"event":{"keepalive":{}}})";

link::TerminalSize readSize(const Field& pty) {
  const Field size = pty["size"];
  if (!size) return {};
  return {static_cast<uint16_t>(numberOrZero(size["cols"], UINT16_MAX)),
          static_cast<uint16_t>(numberOrZero(size["rows"], UINT16_MAX))};
}

link::Command readProcess(const Field& process) {
  link::Command command;
  size_t size = 0;
  const auto counted = [&](std::string text) {
    size += text.size();
    if (size > kCommandLimit) {
      process.refuse(fmt::format("may have at most {} bytes of args and envs", kCommandLimit));
    }
    return text;
  };
  command.arguments.push_back(process["cmd"].nonEmptyText(kNameLimit));
  if (const Field arguments = process["args"]) {
    for (const Field& argument : arguments.items(0, kItemLimit)) {
      command.arguments.push_back(counted(argument.text(kCommandLimit)));
    }
  }
  if (const Field variables = process["envs"]) {
    for (const auto& [name, value] : variables.entries(kItemLimit)) {
      if (name.empty() || name.find_first_of(std::string_view("=\0", 2)) != name.npos) {
        value.refuse("needs a name that is not empty, and holds no '=' and no NUL");
      }
      command.environment[counted(std::string(name))] = counted(value.text(kCommandLimit));
    }
  }
  command.cwd = process["cwd"].textOrEmpty(kNameLimit);
  return command;
}

link::Command readStart(const Field& request) {
  link::Command command = readProcess(request["process"]);
  command.id = newId("proc_");
  command.tag = request["tag"].textOrEmpty(kNameLimit);
  command.openStdin = request["stdin"].booleanOr(true);
  if (request["pty"]) command.terminal = readSize(request["pty"]);
  command.holdOutput = true;
  command.readOnce = true;
  return command;
}

Task<link::ProcessInfo> findSelected(const Guest& guest, const json::value& message) {
  const Field process = Field(message)["process"];
  if (!process["pid"] && !process["tag"]) process.refuse("must have a pid or a tag");
  link::ProcessSelector selector;
  selector.pid = numberOrZero(process["pid"]);
  selector.tag = process["tag"].textOrEmpty(kNameLimit);
  return guest.agent.findProcess(std::move(selector));
}

std::string readInput(const json::value& message) {
  const Field input = Field(message)["input"];
  return input[input["pty"] ? "pty" : "stdin"].base64();
}

int readSignal(const Field& signal) {
  const json::value& value = signal.value();
  if (value == "SIGNAL_SIGKILL" || value == SIGKILL) return SIGKILL;
  if (value == "SIGNAL_SIGTERM" || value == SIGTERM) return SIGTERM;
  signal.refuse("must be SIGNAL_SIGKILL or SIGNAL_SIGTERM");
}

std::string dataEvent(const link::OutputChunk& chunk, bool terminal) {
  const auto* kind = chunk.kind == link::OutputKind::Stderr ? "stderr" : "stdout";
  return fmt::format(R"({{"event":{{"data":{{"{}":"{}"}}}}}})", terminal ? "pty" : kind,
                     toBase64(chunk.bytes));
}

// In the words of Go, which clients show as the message of their exception.
std::string endEvent(const link::Exit& exit) {
  const bool exited = exit.kind == link::ExitKind::Exited;
  const char* const signal = sigdescr_np(exit.signal);
  const std::string status =
      exited ? fmt::format("exit status {}", exit.code)
             : "signal: " + (signal != nullptr ? lowerCase(signal) : std::to_string(exit.signal));
  json::object end{{"exitCode", exited ? exit.code : -1}, {"exited", exited}, {"status", status}};
  if (!exited || exit.code != 0) end["error"] = status;
  return fmt::format(R"({{"event":{{"end":{}}}}})", json::serialize(end));
}

// The process's timeout is the deadline of the call that started it.
enum class Listener { Starter, Other };

Task<> relayOutput(link::OutputReader& reader, RpcStream& stream, bool terminal,
                   Listener listener) {
  for (bool first = true;; first = false) {
    const link::OutputEvent event = co_await reader.next();
    if (const auto* chunk = std::get_if<link::OutputChunk>(&event)) {
      const std::string message = dataEvent(*chunk, terminal);
      co_await stream.send(message);
    } else if (const auto* exit = std::get_if<link::Exit>(&event)) {
      if (exit->kind == link::ExitKind::TimedOut && listener == Listener::Starter) {
        throw deadlineExceeded();
      }
      const std::string message = endEvent(*exit);
      co_await stream.send(message);
      co_return;
    } else if (!first) {
      throw rpcError("data_loss",
                     "this listener fell too far behind another, and missed output; connect again");
    }
  }
}

Task<> follow(link::OutputReader& reader, RpcStream& stream, const link::ProcessInfo& process,
              Listener listener) {
  const std::string started = fmt::format(R"({{"event":{{"start":{{"pid":{}}}}}}})", process.pid);
  co_await stream.send(started);
  const std::function<void()> cancel = [&] { reader.cancel(); };
  Task<> relay = relayOutput(reader, stream, process.command.terminal.has_value(), listener);
  co_await stream.supervise(std::move(relay), cancel, kKeepAliveEvent);
}

Task<> start(const Guest& guest, RpcStream& stream) {
  const Deadline deadline = stream.deadline();
  const json::value message = co_await stream.receiveOnly();
  link::ProcessInfo process;
  process.command = readStart(Field(message));
  process.command.user = guest.user;
  if (deadline != kNever) {
    process.command.timeout = std::chrono::ceil<Duration>(deadline - Deadline::clock::now());
    if (process.command.timeout <= 0s) throw deadlineExceeded();
  }
  const link::Started started =
      co_await link::startAndReadUndelivered(guest.agent, process.command);
  process.pid = started.pid;
  co_await follow(*started.output, stream, process, Listener::Starter);
}

Task<> connect(const Guest& guest, RpcStream& stream) {
  const json::value message = co_await stream.receiveOnly();
  const link::ProcessInfo process = co_await findSelected(guest, message);
  const auto reader = guest.agent.readUndeliveredOutput(process.command.id);
  co_await follow(*reader, stream, process, Listener::Other);
}

Task<> relayInput(Guest guest, RpcStream& stream) {
  std::string id;
  while (true) {
    const auto message = co_await stream.receive();
    if (!message) break;
    const Field event(*message);
    if (const Field start = event["start"]) {
      const link::ProcessInfo process = co_await findSelected(guest, start.value());
      id = process.command.id;
    } else if (const Field data = event["data"]) {
      if (id.empty()) data.refuse("must come after a start, which selects the process");
      std::string bytes = readInput(data.value());
      co_await guest.agent.writeInput(id, std::move(bytes));
    } else if (!event["keepalive"]) {
      event.refuse("must hold start, data or keepalive");
    }
  }
  co_await stream.send("{}");
}

Task<> streamInput(const Guest& guest, RpcStream& stream) {
  const auto requests = std::make_shared<link::Abandonable>(guest.agent);
  return stream.supervise(
      relayInput({requests->agent(), guest.user}, stream), [requests] { requests->abandon(); }, "");
}

json::object toJson(const link::ProcessInfo& process) {
  const link::Command& command = process.command;
  json::object config{{"envs", json::value_from(command.environment)}};
  if (!command.arguments.empty()) {
    config["cmd"] = command.arguments.front();
    config["args"] = json::array(command.arguments.begin() + 1, command.arguments.end());
  }
  if (!command.cwd.empty()) config["cwd"] = command.cwd;
  json::object record{{"pid", process.pid}, {"config", config}};
  if (!command.tag.empty()) record["tag"] = command.tag;
  return record;
}

Task<std::string> list(Guest guest, json::value /*message*/) {
  const auto processes = co_await guest.agent.processes();
  std::string answer = R"({"processes":[)";
  for (const link::ProcessInfo& process : processes) appendItem(answer, toJson(process));
  co_return answer + "]}";
}

Task<std::string> sendInput(Guest guest, json::value message) {
  std::string bytes = readInput(message);
  const link::ProcessInfo process = co_await findSelected(guest, message);
  co_await guest.agent.writeInput(process.command.id, std::move(bytes));
  co_return "{}";
}

Task<std::string> closeStdin(Guest guest, json::value message) {
  const link::ProcessInfo process = co_await findSelected(guest, message);
  co_await guest.agent.closeInput(process.command.id);
  co_return "{}";
}

Task<std::string> sendSignal(Guest guest, json::value message) {
  const int number = readSignal(Field(message)["signal"]);
  const link::ProcessInfo process = co_await findSelected(guest, message);
  co_await guest.agent.signal(process.command.id, number);
  co_return "{}";
}

Task<std::string> update(Guest guest, json::value message) {
  const link::ProcessInfo process = co_await findSelected(guest, message);
  if (const Field pty = Field(message)["pty"]) {
    const link::TerminalSize size = readSize(pty);
    co_await guest.agent.resize(process.command.id, size);
  }
  co_return "{}";
}

constexpr auto kProcessMethods = std::to_array<Method>({
    {.name = "Start", .stream = start},
    {.name = "Connect", .stream = connect},
    {.name = "StreamInput", .stream = streamInput},
    {.name = "List", .unary = list},
    {.name = "SendInput", .unary = sendInput},
    {.name = "CloseStdin", .unary = closeStdin},
    {.name = "SendSignal", .unary = sendSignal},
    {.name = "Update", .unary = update},
});

}  // namespace

std::span<const Method> processMethods() { return kProcessMethods; }

}  // namespace sandlot::api::e2b::envd
