#include "control/lifecycle/refusals.h"

#include <fmt/format.h>

#include "base/text.h"

namespace sandlot::control {
namespace {

using store::State;

constexpr std::string_view kNotRunning = "sandbox_not_running";

Error conflict(const std::string& sandboxId, State state, const std::string& message) {
  const bool needsBoot =
      state == State::Stopped || state == State::Stopping || state == State::Failed;
  const bool over = state == State::Deleting || state == State::Deleted;
  const std::string call =
      fmt::format("POST /v1/sandboxes/{}:{}", sandboxId, needsBoot ? "start" : "wake");
  const std::string remedy = over || state == State::Running ? "" : "; " + call + " runs it again";
  const Error error =
      Error(Code::Conflict, message + remedy).with("state", store::kStateNames[state]);
  // The contract has no `wake` for a failed sandbox.
  return over || state == State::Failed ? error : error.with("wake", call);
}

}  // namespace

Error nodeLost(const std::string& sandboxId) {
  return Error(Code::ServiceUnavailable,
               fmt::format("the sandbox's node does not answer; wait for it, or POST "
                           "/v1/sandboxes/{}:recover for a copy from its last snapshot",
                           sandboxId))
      .with("reason", kNodeLost);
}

Error noSuchSandbox(const std::string& sandboxId) {
  return {Code::NotFound, fmt::format("there is no sandbox {}", quote(sandboxId))};
}

Error notRunning(const std::string& sandboxId, State state) {
  return conflict(sandboxId, state, fmt::format("the sandbox is {}", store::kStateNames[state]))
      .with("reason", kNotRunning);
}

bool isNotRunning(const Error& error) { return error.detail("reason") == kNotRunning; }

Error illegalAction(const std::string& sandboxId, store::Action action, State state) {
  return conflict(sandboxId, state,
                  fmt::format("cannot {} a sandbox that is {}", store::kActionNames[action],
                              store::kStateNames[state]));
}

}  // namespace sandlot::control
