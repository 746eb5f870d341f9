#include "api/cursor.h"

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/error.h"

namespace sandlot::api {
namespace {

constexpr std::string_view kPrefix = "pc1_";
constexpr size_t kMaxLength = 4096;

}  // namespace

Cursors::Cursors(std::string_view secret, std::string_view organizationId,
                 std::string_view collection)
    : key_(hmacSha256(secret, fmt::format("cursor\n{}\n{}", organizationId, collection))) {}

std::string Cursors::encode(std::string_view position) const {
  return fmt::format("{}{}.{}", kPrefix, toBase64Url(position),
                     toBase64Url(hmacSha256(key_, position)));
}

std::string Cursors::decode(std::string_view cursor) const {
  if (cursor.starts_with(kPrefix) && cursor.size() <= kMaxLength) {
    const std::string_view rest = cursor.substr(kPrefix.size());
    const auto position = fromBase64(rest.substr(0, rest.find('.')));
    if (position && secretsEqual(encode(*position), cursor)) return *position;
  }
  throw Error(
      Code::InvalidRequest,
      "the cursor does not come from this list; pass the last page's next_cursor unchanged, "
      "or none to start again")
      .with("field", "cursor");
}

}  // namespace sandlot::api
