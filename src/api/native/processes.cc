#include <csignal>

#include "api/native/events.h"
#include "api/native/handlers.h"
#include "api/native/requests.h"
#include "api/paging.h"
#include "base/text.h"

namespace sandlot::api::native {
namespace {

json::object toJson(const link::ProcessInfo& process) {
  const link::Command& command = process.command;
  json::array arguments;
  for (const std::string& argument : command.arguments) arguments.emplace_back(validUtf8(argument));
  json::object record{{"process_id", validUtf8(command.id)},
                      {"pid", process.pid},
                      {"command", arguments},
                      {"cwd", textOrNull(command.cwd)},
                      {"user", textOrNull(command.user)},
                      {"tag", textOrNull(command.tag)}};
  if (const auto& exit = process.exit) {
    record["state"] = "exited";
    record["exit_code"] = exit->code;
    record["exit_status"] = kExitStatusNames[exit->kind];
    if (exit->signal != 0) record["signal"] = exit->signal;
    record["ended_at"] = formatTime(exit->time);
  }
  return record;
}

// A terminal's process has its session's id.
std::string processId(const Call& call) {
  const bool isTerminal = call.parameters.at("process_id").starts_with("term_");
  return call.id("process_id", isTerminal ? "term_" : "proc_");
}

Task<Reply> sendSignal(const Call& call, int number) {
  const std::string id = processId(call);
  const control::Access access = co_await call.reachSandbox();
  co_await access.agent.signal(id, number);
  json::object answer;
  answer["ok"] = true;
  co_return jsonReply(200, answer);
}

}  // namespace

Task<Reply> listProcesses(const Call& call) {
  Page page(call, call.sandboxId() + "/processes");
  const control::Access access = co_await call.reachSandbox();
  const auto processes = co_await access.agent.processes();
  for (const link::ProcessInfo& process : processes) {
    const std::string& id = process.command.id;
    if (id > page.after() && !page.add(id, toJson(process))) break;
  }
  co_return page.finish();
}

Task<Reply> getProcess(const Call& call) {
  const std::string id = processId(call);
  const control::Access access = co_await call.reachSandbox();
  const link::ProcessInfo process = co_await access.agent.process(id);
  co_return jsonReply(200, toJson(process));
}

Task<Reply> killProcess(const Call& call) { return sendSignal(call, SIGKILL); }

Task<Reply> signalProcess(const Call& call) {
  const json::value body = co_await call.readJson();
  const int number = readSignal(Field(body)["signal"]);
  co_return co_await sendSignal(call, number);
}

}  // namespace sandlot::api::native
