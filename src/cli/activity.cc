#include "cli/activity.h"

#include <unistd.h>

#include "base/text.h"
#include "cli/job.h"
#include "cli/output.h"

namespace sandlot::cli {

struct Activity::State {
  bool ended = false;
  bool drawn = false;
};

namespace {

// The cursor stays at the line's start, where a shell's prompt can overwrite it.
Task<> drawActivity(std::string doing, std::shared_ptr<Activity::State> state) {
  for (int seconds = 1;; ++seconds) {
    co_await sleepFor(1s);
    if (state->ended) co_return;
    const std::string line = fmt::format("{}... {} s", doing, seconds);
    writeOutput(STDERR_FILENO, "\x1B[K" + styled(line, Style::Faint, STDERR_FILENO) + "\r");
    state->drawn = true;
  }
}

Task<> performMaking(Api api, Making making, std::shared_ptr<json::value> operation) {
  *operation = co_await api->perform("POST", making.path, making.request);
}

Task<> deleteEach(Api api, std::vector<std::string> paths) {
  for (const std::string& path : paths) {
    const json::value answer = co_await api->send("DELETE", path);
    const bool isOperation = answer.is_object() && answer.get_object().contains("operation_id");
    if (isOperation) co_await api->awaitOperation(answer);
  }
}

Task<int> waitShowing(Job& job, std::string doing) {
  const Activity activity(std::move(doing));
  co_return co_await job.wait();
}

}  // namespace

Activity::Activity(std::string doing) : state_(std::make_shared<State>()) {
  if (canRedraw(STDERR_FILENO)) spawn(drawActivity(std::move(doing), state_));
}

Activity::~Activity() {
  state_->ended = true;
  if (state_->drawn) tell("\r\x1B[K");
}

Task<json::value> makeOrUndo(Api api, Making making) {
  catchStopSignals();
  const auto operation = std::make_shared<json::value>();
  Job performing(performMaking(api, making, operation));
  const int signal = co_await waitShowing(performing, making.doing);
  if (signal == 0) co_return *operation;

  complain("undoing it once it is done; Ctrl-C again leaves it on the server");
  const int second = co_await waitShowing(performing, making.doing);
  if (second == 0) {
    Job deleting(deleteEach(api, making.made(*operation)));
    co_await waitShowing(deleting, "deleting");
  }
  throw interruptedBy(signal);
}

Error interruptedBy(int signal) {
  return Error(Code::Internal, "interrupted").with("interrupted_by", std::to_string(signal));
}

int interruptionOf(const Error& error) {
  return parseNumber<int>(error.detail("interrupted_by")).value_or(0);
}

}  // namespace sandlot::cli
