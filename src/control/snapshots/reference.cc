#include "control/snapshots/reference.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/ids.h"
#include "base/text.h"
#include "control/templates.h"

namespace sandlot::control {
namespace {

bool isWord(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '-';
  });
}

}  // namespace

bool isSnapshotName(std::string_view text) {
  const auto parts = split(text, ':');
  return text.size() <= kMaxSnapshotNameBytes && parts.size() <= 2 &&
         std::ranges::all_of(parts, isWord) && !isId(lowerCase(parts[0]), kSnapshotIdPrefix);
}

std::string_view plainReference(std::string_view reference) {
  if (reference.starts_with(kSnapshotNamespace)) reference.remove_prefix(kSnapshotNamespace.size());
  const bool hasDefaultTag = reference.ends_with(":default") || reference.ends_with(":latest");
  return hasDefaultTag ? reference.substr(0, reference.rfind(':')) : reference;
}

store::SnapshotFilter filterFor(const std::string& organizationId, std::string_view reference) {
  store::SnapshotFilter filter{.organizationId = organizationId};
  const std::string_view plain = plainReference(reference);
  (isId(plain, kSnapshotIdPrefix) ? filter.id : filter.name) = plain;
  return filter;
}

Error noSuchSnapshot(std::string_view reference) {
  return {Code::NotFound,
          fmt::format("there is no snapshot {}; GET /v1/snapshots lists those that there are",
                      quote(reference))};
}

Task<std::optional<store::Snapshot>> snapshotAsTemplate(store::Database& database,
                                                        Templates& templates,
                                                        std::string organizationId,
                                                        std::string reference) {
  const store::SnapshotFilter filter = filterFor(organizationId, reference);
  auto found = co_await database.read(
      [&](store::Transaction& transaction) { return store::newestSnapshot(transaction, filter); });
  const bool isExplicit = filter.id || reference.starts_with(kSnapshotNamespace);
  if (isExplicit && !found) throw noSuchSnapshot(reference);
  if (isExplicit || !found) co_return found;
  try {
    co_await templates.resolve(organizationId, reference);
  } catch (const Error& error) {
    if (error.code() == Code::NotFound) co_return found;
  }
  co_return std::nullopt;
}

}  // namespace sandlot::control
