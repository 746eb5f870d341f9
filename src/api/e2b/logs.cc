// A sandbox's log tells of its operations, and of why it ended if it did so by itself.

#include <fmt/format.h>

#include "api/e2b/handlers.h"
#include "api/e2b/requests.h"
#include "base/text.h"

namespace sandlot::api::e2b {
namespace {

constexpr int64_t kMaxLogEntries = 1000;

struct Entry {
  Time time;
  std::string level;
  std::string message;
  json::object fields;
};

Entry entryFor(const store::Operation& operation) {
  Entry entry{*operation.completedAt, operation.error ? "error" : "info",
              fmt::format("{} {}", store::kActionNames[operation.action],
                          store::kOperationStateNames[operation.state])};
  if (operation.error) entry.message += fmt::format(": {}", operation.error->what());
  entry.fields["operation"] = operation.id;
  return entry;
}

Reply toReply(const std::vector<Entry>& entries) {
  json::array lines;
  json::array structured;
  for (const Entry& entry : entries) {
    json::object item{{"timestamp", formatTime(entry.time)},
                      {"level", entry.level},
                      {"message", validUtf8(entry.message)}};
    json::object line = item;
    line.insert(entry.fields.begin(), entry.fields.end());
    lines.push_back(
        json::object{{"timestamp", formatTime(entry.time)}, {"line", json::serialize(line)}});
    item["fields"] = entry.fields;
    structured.push_back(std::move(item));
  }
  return jsonReply(200, {{"logs", lines}, {"logEntries", structured}});
}

}  // namespace

Task<Reply> getLogs(const Call& call) {
  const std::string id = sandboxIdOf(call);
  const Time start(1ms * readNumber(call, "start", 0, INT64_MAX / 1000).value_or(0));
  const auto limit =
      static_cast<size_t>(readNumber(call, "limit", 0, kMaxLogEntries).value_or(kMaxLogEntries));
  const auto operations = co_await call.services.sandboxes.history(call.caller, id, start, limit);
  const store::Sandbox sandbox = co_await call.services.sandboxes.get(call.caller, id);
  std::vector<Entry> entries;
  for (const store::Operation& operation : operations) entries.push_back(entryFor(operation));
  if (!sandbox.reason.empty() && sandbox.updatedAt >= start && entries.size() < limit) {
    Entry& ending = entries.emplace_back(Entry{sandbox.updatedAt, "warn", sandbox.message});
    ending.fields["reason"] = sandbox.reason;
    std::ranges::stable_sort(entries, {}, &Entry::time);
  }
  co_return toReply(entries);
}

}  // namespace sandlot::api::e2b
