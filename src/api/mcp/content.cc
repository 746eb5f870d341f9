#include "api/mcp/content.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/crypto.h"
#include "base/text.h"

namespace sandlot::api::mcp {
namespace {

constexpr size_t kMaxCharacterBytes = 4;

bool continuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

}  // namespace

void Excerpt::add(std::string_view bytes) {
  total_ += bytes.size();
  const size_t forHead = std::min(bytes.size(), kKeptBytes - head_.size());
  head_ += bytes.substr(0, forHead);
  bytes.remove_prefix(forHead);
  tail_ += bytes.substr(bytes.size() - std::min(bytes.size(), kKeptBytes));
  if (tail_.size() > kKeptBytes) tail_.erase(0, tail_.size() - kKeptBytes);
}

void Excerpt::endLine() {
  if (!empty() && !(tail_.empty() ? head_ : tail_).ends_with('\n')) add("\n");
}

std::string Excerpt::text() const {
  if (total_ == head_.size() + tail_.size()) return validUtf8(head_ + tail_);
  const std::string_view head = wholeCharacters(head_);
  std::string_view tail = tail_;
  for (size_t skipped = 1; skipped < kMaxCharacterBytes && continuesCharacter(tail[0]); ++skipped) {
    tail.remove_prefix(1);
  }
  return fmt::format(
      "{}\n[{} bytes are cut here; to see all, write it to a file and read that]\n{}",
      validUtf8(head), total_ - head.size() - tail.size(), validUtf8(tail));
}

std::string_view wholeCharacters(std::string_view bytes) {
  for (size_t present = 1; present < kMaxCharacterBytes && present <= bytes.size(); ++present) {
    const char byte = bytes[bytes.size() - present];
    if (continuesCharacter(byte)) continue;
    const auto needed = static_cast<size_t>(std::countl_one(static_cast<unsigned char>(byte)));
    return needed > present ? bytes.substr(0, bytes.size() - present) : bytes;
  }
  return bytes;
}

std::string_view imageTypeOf(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) return "image/png";
  if (bytes.starts_with("\xff\xd8\xff")) return "image/jpeg";
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "image/gif";
  if (bytes.size() > 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP") {
    return "image/webp";
  }
  return {};
}

Result Result::ofText(std::string_view text) {
  Result result;
  result.addText(text);
  return result;
}

Result Result::ofRecord(json::object record) {
  Result result = ofText(json::serialize(record));
  result.record_ = std::move(record);
  return result;
}

void Result::addText(std::string_view text) {
  json::object& item = content_.emplace_back(nullptr).emplace_object();
  item["type"] = "text";
  item["text"] = validUtf8(text);
}

void Result::addImage(std::string_view bytes) {
  json::object& item = content_.emplace_back(nullptr).emplace_object();
  item["type"] = "image";
  item["mimeType"] = imageTypeOf(bytes);
  item["data"] = toBase64(bytes);
}

json::object Result::toJson() && {
  json::object result;
  result["content"] = std::move(content_);
  if (record_) result["structuredContent"] = std::move(*record_);
  result["isError"] = failed_;
  return result;
}

}  // namespace sandlot::api::mcp
