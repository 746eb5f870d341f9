#include "api/native/auto_lifecycle.h"

#include <fmt/format.h>

#include "api/call.h"
#include "base/text.h"

namespace sandlot::api::native {
namespace {

constexpr size_t kMaxStages = 100;
constexpr size_t kMaxNameBytes = 128;
constexpr auto kSources = enumNames<size_t>("access", "command");
constexpr auto kKinds = enumNames<size_t>("inactivity", "guest_activity");
constexpr auto kActionsBySeverity = enumNames<size_t>("pause", "suspend", "stop", "delete");

json::array readTriggers(const Field& wake) {
  json::array triggers;
  if (!wake) return triggers;
  wake.allowOnly({"on"});
  if (const Field on = wake.part("on")) {
    for (const Field& item : on.items(0, 2)) triggers.emplace_back(kSources[item.choice(kSources)]);
  }
  return triggers;
}

json::object readCondition(const Field& field) {
  const std::string_view kind = kKinds[field.part("kind").choice(kKinds)];
  json::object condition;
  condition["kind"] = kind;
  if (kind == "inactivity") {
    field.allowOnly({"kind", "activity_source"});
    condition["activity_source"] = kSources[field.part("activity_source").choice(kSources)];
  } else {
    field.allowOnly({"kind", "max_guest_idle_extension"});
    if (const Field most = field.part("max_guest_idle_extension")) {
      condition["max_guest_idle_extension"] = secondsText(most.wholeSeconds());
    }
  }
  return condition;
}

json::object readConditions(const Field& field) {
  json::object conditions;
  if (!field) return conditions;
  for (const auto& [name, entry] : field.entries(kMaxStages)) {
    if (name.empty() || name.size() > kMaxNameBytes) {
      entry.refuse(fmt::format("must have a name of 1 to {} bytes", kMaxNameBytes));
    }
    conditions[name] = readCondition(entry);
  }
  return conditions;
}

json::array readStages(const Field& field, const json::object& conditions) {
  json::array stages;
  if (!field) return stages;
  // For each condition, the delay and the severity of its last stage.
  std::map<std::string, std::pair<Duration, size_t>> last;
  size_t worst = 0;
  for (const Field& stage : field.items(0, kMaxStages)) {
    stage.allowOnly({"condition_set", "at", "action"});
    const std::string name = stage.part("condition_set").text(kMaxNameBytes);
    if (!conditions.contains(name)) {
      stage.part("condition_set")
          .refuse(fmt::format("is {}, which condition_sets does not define", quote(name)));
    }
    const Duration delay = stage.part("at").wholeSeconds();
    const size_t severity = stage.part("action").choice(kActionsBySeverity);
    const auto before = last.find(name);
    if (severity < worst || (before != last.end() && severity == before->second.second)) {
      stage.part("action").refuse(
          "must be more severe than the stage before: pause, suspend, stop, then delete");
    }
    if (before != last.end() && delay <= before->second.first) {
      stage.part("at").refuse("must be later than the stage before");
    }
    worst = severity;
    last[name] = {delay, severity};
    stages.push_back(json::object{{"condition_set", name},
                                  {"at", secondsText(delay)},
                                  {"action", kActionsBySeverity[severity]}});
  }
  return stages;
}

}  // namespace

json::object readAutoLifecycle(const Field& field) {
  field.allowOnly({"wake", "condition_sets", "stages"});
  if (field.entries(SIZE_MAX).empty()) return {};
  json::object wake;
  wake["on"] = readTriggers(field["wake"]);
  const json::object conditions = readConditions(field["condition_sets"]);
  return {{"wake", wake},
          {"condition_sets", conditions},
          {"stages", readStages(field["stages"], conditions)}};
}

}  // namespace sandlot::api::native
