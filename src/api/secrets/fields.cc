#include "api/secrets/fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "store/secrets.h"

namespace sandlot::api::secrets {
namespace {

constexpr size_t kMaxNameBytes = 128;
constexpr size_t kMaxValueBytes = 64 * 1024;
constexpr size_t kMaxMetadataEntries = 32;
constexpr size_t kMaxMetadataKeyBytes = 128;
constexpr size_t kMaxMetadataValueBytes = 1024;

}  // namespace

std::string checkedName(std::string_view name) {
  const auto fits = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  };
  if (name.empty() || name.size() > kMaxNameBytes || !std::ranges::all_of(name, fits) ||
      lowerCase(name).starts_with(store::kSecretPrefix)) {
    // It is not quoted, in case the name and the value were swapped.
    throw Error(
        Code::InvalidRequest,
        fmt::format("a secret's name must be 1 to {} letters, digits, '_' and '-', and must "
                    "not begin with {}",
                    kMaxNameBytes, store::kSecretPrefix))
        .with("field", "name");
  }
  return std::string(name);
}

std::string readValue(const Field& value) {
  std::string text = value.nonEmptyText(kMaxValueBytes);
  const auto isControl = [](unsigned char letter) {
    return std::iscntrl(letter) != 0 && letter != '\t';
  };
  if (std::ranges::any_of(text, isControl)) {
    value.refuse("has a line break or another control character, which no HTTP header can carry");
  }
  return text;
}

std::optional<StringMap> readMetadata(const Field& metadata) {
  if (!metadata) return std::nullopt;
  StringMap entries;
  for (const auto& [key, value] : metadata.entries(kMaxMetadataEntries)) {
    if (key.size() > kMaxMetadataKeyBytes) {
      value.refuse(fmt::format("has a key of over {} bytes", kMaxMetadataKeyBytes));
    }
    entries.emplace(key, value.text(kMaxMetadataValueBytes));
  }
  return entries;
}

}  // namespace sandlot::api::secrets
