#include "control/lifecycle/idle_policy.h"

namespace sandlot::control {
namespace {

IdlePolicy::Stage stageFrom(const json::value& stage, const json::value& conditions) {
  using enum IdlePolicy::Activity;
  const json::value& condition = conditions.at(getText(stage, "condition_set"));
  const auto source = getOptional<std::string>(condition, "activity_source");
  const auto extension = getOptional<std::string>(condition, "max_guest_idle_extension");
  IdlePolicy::Stage result{
      .activity = source == "command" ? Command : Access,
      .idleFor = parseDuration(getText(stage, "at")).value(),
      .action = store::kActionNames.find(getText(stage, "action")).value(),
      .longestExtension = extension ? parseDuration(*extension) : std::nullopt};
  if (!source) result.activity = Guest;
  return result;
}

}  // namespace

IdlePolicy IdlePolicy::fromJson(const json::object& document) {
  IdlePolicy policy;
  if (document.empty()) return policy;
  for (const json::value& trigger : document.at("wake").at("on").as_array()) {
    policy.wakesOnAccess |= trigger == "access";
    policy.wakesOnCommand = true;
  }
  for (const json::value& stage : document.at("stages").as_array()) {
    policy.stages.push_back(stageFrom(stage, document.at("condition_sets")));
  }
  return policy;
}

}  // namespace sandlot::control
