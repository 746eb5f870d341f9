#include "base/json.h"

#include <fmt/format.h>

#include "base/error.h"

namespace sandlot {

void writeDocument(const fs::path& path, int format, json::object content, Durability durability) {
  content["format"] = format;
  replaceFile(path, json::serialize(content) + "\n", durability);
}

std::optional<json::value> readDocument(const fs::path& path, int newest) {
  const auto text = readFileIfPresent(path);
  if (!text) return std::nullopt;
  json::error_code error;
  json::value document = json::parse(*text, error);
  const json::value* format = document.find_pointer("/format", error);
  if (format == nullptr || !format->is_int64()) {
    throw Error(Code::FailedPrecondition, fmt::format("{} is damaged", path.string()));
  }
  if (format->get_int64() > newest) {
    throw Error(Code::FailedPrecondition,
                fmt::format("{} has format {}, and this Sandlot reads up to {}; use the newer "
                            "Sandlot that wrote it",
                            path.string(), format->get_int64(), newest));
  }
  return document;
}

}  // namespace sandlot
