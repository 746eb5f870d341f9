// The methods of filesystem.Filesystem.

#include <fmt/format.h>

#include "api/e2b/envd/files.h"
#include "api/e2b/envd/rpc_stream.h"
#include "base/ids.h"
#include "base/text.h"
#include "http/budget.h"
#include "link/host/watchers.h"

namespace sandlot::api::e2b::envd {
namespace {

constexpr uint32_t kPermissionBits = 0777;
constexpr std::string_view kWatcherPrefix = "watcher_";
constexpr auto kTypeNames = enumNames<link::FileType>("FILE_TYPE_FILE", "FILE_TYPE_DIRECTORY",
                                                      "FILE_TYPE_SYMLINK", "FILE_TYPE_UNSPECIFIED");
// E2B has no word for lost events, which therefore show as a write to the watched folder.
constexpr auto kEventNames =
    enumNames<link::FileEventKind>("EVENT_TYPE_CREATE", "EVENT_TYPE_WRITE", "EVENT_TYPE_REMOVE",
                                   "EVENT_TYPE_RENAME", "EVENT_TYPE_CHMOD", "EVENT_TYPE_WRITE");

std::string permissionsOf(const link::FileStatus& status) {
  std::string text = "-rwxrwxrwx";
  if (status.type == link::FileType::Folder) text[0] = 'd';
  if (status.type == link::FileType::Symlink) text[0] = 'L';
  for (size_t bit = 0; bit + 1 < text.size(); ++bit) {
    if (((status.mode >> bit) & 1) == 0) text[text.size() - 1 - bit] = '-';
  }
  return text;
}

json::object toJson(const link::FileEntry& entry) {
  const link::FileStatus& followed = entry.target ? *entry.target : entry.status;
  json::object record = identify(entry);
  record["type"] = kTypeNames[followed.type];
  record["mode"] = followed.mode & kPermissionBits;
  record["size"] = std::to_string(entry.status.size);
  record["permissions"] = permissionsOf(entry.status);
  record["owner"] = validUtf8(entry.owner);
  record["group"] = validUtf8(entry.group);
  record["modifiedTime"] = formatTime(entry.status.modified);
  if (entry.status.type == link::FileType::Symlink) {
    record["isSymlink"] = true;
    record["symlinkTarget"] = validUtf8(entry.target ? entry.targetPath : entry.linkText);
  }
  return record;
}

json::object toJson(const link::FileEvent& event) {
  const bool lost = event.kind == link::FileEventKind::Overflow;
  json::object record{{"name", lost ? "." : validUtf8(event.name)},
                      {"type", kEventNames[event.kind]}};
  if (event.entry) record["entry"] = toJson(*event.entry);
  return record;
}

std::string entryAnswer(const link::FileEntry& entry) {
  return fmt::format(R"({{"entry":{}}})", json::serialize(toJson(entry)));
}

std::string readPath(const json::value& message) {
  return Field(message)["path"].textOrEmpty(kPathLimit);
}

// Protobuf's JSON has two spellings of a name with several words.
Field either(const json::value& message, std::string_view camelCase, std::string_view snakeCase) {
  return Field(message)[Field(message)[snakeCase] ? snakeCase : camelCase];
}

// allowNetworkMounts has nothing to decide: no mount is refused.
link::WatchOptions readWatch(const Guest& guest, const json::value& message) {
  return {actorOf(guest), readPath(message), Field(message)["recursive"].booleanOr(false),
          either(message, "includeEntry", "include_entry").booleanOr(false)};
}

std::string readWatcherId(const json::value& message) {
  const std::string_view id = either(message, "watcherId", "watcher_id").anyText();
  if (!isId(id, kWatcherPrefix)) throw Error(Code::NotFound, "there is no watcher " + quote(id));
  return std::string(id);
}

Task<std::string> stat(Guest guest, json::value message) {
  const link::Files files = filesOf(guest);
  try {
    const link::FileEntry entry = co_await files.stat(readPath(message));
    co_return entryAnswer(entry);
  } catch (const Error& error) {
    // What lies below a file does not exist.
    if (error.systemError() == ENOTDIR) throw Error(Code::NotFound, error.what());
    throw;
  }
}

Task<std::string> makeDir(Guest guest, json::value message) {
  const link::Files files = filesOf(guest);
  const link::MadeFolder made = co_await files.makeFolder(readPath(message), true);
  if (made.existed) throw Error(Code::Conflict, quote(made.entry.path) + " exists already");
  co_return entryAnswer(made.entry);
}

Task<std::string> move(Guest guest, json::value message) {
  const link::Files files = filesOf(guest);
  const std::string source = Field(message)["source"].nonEmptyText(kPathLimit);
  const std::string destination = Field(message)["destination"].nonEmptyText(kPathLimit);
  const link::FileEntry entry = co_await files.rename(source, destination, true);
  co_return entryAnswer(entry);
}

Task<std::string> remove(Guest guest, json::value message) {
  const link::Files files = filesOf(guest);
  // An empty path, as from an unset variable, would take the whole working folder.
  const std::string path = Field(message)["path"].nonEmptyText(kPathLimit);
  co_await files.remove(path, true);
  co_return "{}";
}

Task<std::string> listDir(Guest guest, json::value message) {
  const uint32_t depth = std::max(numberOrZero(Field(message)["depth"]), 1U);
  const auto entries = filesOf(guest).list(readPath(message), depth);
  std::string answer = R"({"entries":[)";
  while (true) {
    const auto entry = co_await entries->next();
    if (!entry) break;
    appendItem(answer, toJson(*entry));
    guest.holding->raiseTo(answer.size());
  }
  co_return std::move(answer) + "]}";
}

Task<> relayEvents(link::FileEventReader& reader, RpcStream& stream) {
  while (true) {
    const link::FileEvent event = co_await reader.next();
    const std::string message =
        fmt::format(R"({{"filesystem":{}}})", json::serialize(toJson(event)));
    co_await stream.send(message);
  }
}

Task<> watchDir(const Guest& guest, RpcStream& stream) {
  const json::value message = co_await stream.receiveOnly();
  auto arming = link::Watchers(guest.agent).watch(readWatch(guest, message));
  const auto reader = co_await std::move(arming);
  co_await stream.send(R"({"start":{}})");
  const std::function<void()> cancel = [&] { reader->cancel(); };
  co_await stream.supervise(relayEvents(*reader, stream), cancel, R"({"keepalive":{}})");
}

Task<std::string> createWatcher(Guest guest, json::value message) {
  const std::string id = newId(kWatcherPrefix);
  auto arming = link::Watchers(guest.agent).add(id, readWatch(guest, message));
  co_await std::move(arming);
  co_return fmt::format(R"({{"watcherId":"{}"}})", id);
}

Task<std::string> getWatcherEvents(Guest guest, json::value message) {
  const link::Watchers watchers(guest.agent);
  const auto events = co_await watchers.take(readWatcherId(message));
  std::string answer = R"({"events":[)";
  for (const link::FileEvent& event : events) appendItem(answer, toJson(event));
  co_return answer + "]}";
}

Task<std::string> removeWatcher(Guest guest, json::value message) {
  const link::Watchers watchers(guest.agent);
  co_await watchers.remove(readWatcherId(message));
  co_return "{}";
}

constexpr auto kFilesystemMethods = std::to_array<Method>({
    {.name = "Stat", .unary = stat},
    {.name = "MakeDir", .unary = makeDir},
    {.name = "Move", .unary = move},
    {.name = "Remove", .unary = remove},
    {.name = "ListDir", .unary = listDir},
    {.name = "WatchDir", .stream = watchDir},
    {.name = "CreateWatcher", .unary = createWatcher},
    {.name = "GetWatcherEvents", .unary = getWatcherEvents},
    {.name = "RemoveWatcher", .unary = removeWatcher},
});

}  // namespace

std::span<const Method> filesystemMethods() { return kFilesystemMethods; }

json::object identify(const link::FileEntry& entry) {
  const std::string path = validUtf8(entry.path);
  json::object record{{"name", path == "/" ? path : path.substr(path.rfind('/') + 1)},
                      {"path", path}};
  json::object metadata;
  for (const auto& [key, value] : entry.metadata) metadata[validUtf8(key)] = validUtf8(value);
  if (!metadata.empty()) record["metadata"] = std::move(metadata);
  return record;
}

}  // namespace sandlot::api::e2b::envd
