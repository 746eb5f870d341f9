#include "guest/users.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace sandlot::guest {
namespace {

using Fields = std::vector<std::string_view>;

enum Column : size_t { kName = 0, kId = 2, kGid = 3, kMembers = 3, kHome = 5 };
constexpr size_t kColumns = 7;
constexpr uint64_t kMaxTableSize = 4 << 20;

// Whatever stands at that path, this must neither wait nor read without end.
std::string readTable(const char* path) {
  const Fd file(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file) return {};
  std::string text(std::min(file.size(), kMaxTableSize), '\0');
  if (!text.empty()) text.resize(file.read(text));
  return text;
}

std::optional<uint32_t> parseId(std::string_view text) {
  const auto id = parseNumber<uint32_t>(text);
  // The kernel reads the highest as "leave it unchanged", which would mean root.
  return id == UINT32_MAX ? std::nullopt : id;
}

// Calls `visit` for each well-formed line that contains `word`, until it returns true.
template <typename Visit>
void forRows(std::string_view table, std::string_view word, Visit visit) {
  for (const std::string_view line : split(table, '\n')) {
    if (line.find(word) == std::string_view::npos) continue;
    Fields fields = split(trim(line), ':');
    fields.resize(kColumns);
    if (parseId(fields[kId]) && visit(fields)) return;
  }
}

std::optional<Fields> findRow(std::string_view table, Column column, std::string_view value) {
  std::optional<Fields> found;
  forRows(table, value, [&](const Fields& fields) {
    if (fields[column] == value) found = fields;
    return found.has_value();
  });
  return found;
}

[[noreturn]] void throwUnknown(std::string_view kind, std::string_view name) {
  throw Error(Code::InvalidRequest,
              "the sandbox has no " + std::string(kind) + " named " + quote(name))
      .with("field", "user");
}

User findUser(std::string_view passwd, std::string_view name) {
  const auto number = name == "root" ? 0 : parseId(name);
  auto row = findRow(passwd, kName, name);
  if (!row && number) row = findRow(passwd, kId, std::to_string(*number));
  if (!row && !number) throwUnknown("user", name);
  if (!row) return {.name = std::string(name), .uid = *number, .gid = *number};
  const Fields& fields = *row;
  const uid_t uid = parseId(fields[kId]).value();
  return {.name = std::string(fields[kName]),
          .uid = uid,
          .gid = parseId(fields[kGid]).value_or(uid),
          .home = std::string(fields[kHome].starts_with('/') ? fields[kHome] : "/")};
}

std::string nameOf(std::string_view table, uint32_t id) {
  const std::string number = std::to_string(id);
  const auto row = findRow(table, kId, number);
  return row ? std::string((*row)[kName]) : number;
}

}  // namespace

Accounts Accounts::read() { return {readTable("/etc/passwd"), readTable("/etc/group")}; }

User Accounts::find(std::string_view specification) const {
  const size_t colon = specification.find(':');
  const std::string_view name = specification.substr(0, colon);
  User user = findUser(passwd_, name.empty() ? "root" : name);
  if (colon != std::string_view::npos) {
    const std::string_view group = specification.substr(colon + 1);
    const auto row = findRow(group_, kName, group);
    const auto gid = parseId(row ? (*row)[kId] : group);
    if (!gid) throwUnknown("group", group);
    user.gid = *gid;
    user.groups = {user.gid};
    return user;
  }
  user.groups = {user.gid};
  forRows(group_, user.name, [&](const Fields& fields) {
    const gid_t gid = parseId(fields[kId]).value();
    if (gid != user.gid && std::ranges::count(split(fields[kMembers], ','), user.name) > 0) {
      user.groups.push_back(gid);
    }
    return false;
  });
  return user;
}

std::string Accounts::userName(uid_t uid) const { return nameOf(passwd_, uid); }

std::string Accounts::groupName(gid_t gid) const { return nameOf(group_, gid); }

std::string resolvePath(std::string_view path, const User& user) {
  if (path.starts_with('/')) return std::string(path);
  if (path == "~" || path.starts_with("~/")) path.remove_prefix(std::min<size_t>(2, path.size()));
  if (path.empty()) return user.home;
  return user.home + (user.home.ends_with('/') ? "" : "/") + std::string(path);
}

}  // namespace sandlot::guest
