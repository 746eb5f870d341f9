#include "node/lifecycle.h"

#include <algorithm>
#include <vector>

namespace sandlot::node {
namespace {

using store::Action;
using enum store::State;

struct Rule {
  Action action;
  std::vector<store::State> from;
  Step step;
  store::State during;
  std::optional<store::State> goal;
};

// The whole lifecycle. Operations run one at a time, so only states of rest appear under `from`.
// clang-format off
const Rule kRules[] = {
  // action          from                                  step                 during      goal
  {Action::Create,  {Creating},                            Step::Create,        Creating,   Running},
  {Action::Pause,   {Running},                             Step::Pause,         Pausing,    Paused},
  {Action::Resume,  {Paused},                              Step::Resume,        Resuming,   Running},
  {Action::Suspend, {Running, Paused},                     Step::Suspend,       Suspending, Suspended},
  {Action::Restore, {Suspended},                           Step::Restore,       Restoring,  Running},
  {Action::Wake,    {Paused},                              Step::Resume,        Resuming,   Running},
  {Action::Wake,    {Suspended},                           Step::Restore,       Restoring,  Running},
  {Action::Stop,    {Running, Paused, Suspended, Failed},  Step::Stop,          Stopping,   Stopped},
  {Action::Kill,    {Running, Paused, Suspended, Failed},  Step::Kill,          Stopping,   Stopped},
  {Action::Start,   {Stopped, Failed},                     Step::Boot,          Starting,   Running},
  {Action::Start,   {Suspended},                           Step::RestoreOrBoot, Restoring,  Running},
  {Action::Rollback, {Running, Paused, Suspended,
                     Stopped, Failed},                     Step::RollBack,      Restoring,  {}},
  {Action::Delete,  {Creating, Running, Paused, Suspended,
                     Stopped, Failed},                     Step::Delete,        Deleting,   Deleted},
};
// clang-format on

}  // namespace

std::optional<store::State> goalOf(Action action) {
  const auto* rule = std::ranges::find(kRules, action, &Rule::action);
  return rule != std::end(kRules) ? rule->goal : std::nullopt;
}

std::optional<Transition> transitionFor(Action action, store::State from) {
  for (const Rule& rule : kRules) {
    if (rule.action == action && std::ranges::count(rule.from, from) > 0) {
      return Transition{rule.step, rule.during};
    }
  }
  return std::nullopt;
}

}  // namespace sandlot::node
