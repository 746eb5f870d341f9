#pragma once

#include "base/json.h"

// What a tool gives back, in sizes that a model can take in.
namespace sandlot::api::mcp {

// Of all the images in one result.
inline constexpr size_t kMaxImageBytes = 3 << 20;

// The start and the end of a text of any length.
class Excerpt {
 public:
  static constexpr size_t kKeptBytes = 12 << 10;  // At each end.

  void add(std::string_view bytes);
  // Unless it is empty, or ends with a line break.
  void endLine();
  bool empty() const { return total_ == 0; }
  // Valid UTF-8, with a note in place of what was cut.
  std::string text() const;

 private:
  std::string head_;
  std::string tail_;
  uint64_t total_ = 0;
};

// Without a character that was cut in two at its end.
std::string_view wholeCharacters(std::string_view bytes);
// By its first bytes: "image/png" or the like, or empty.
std::string_view imageTypeOf(std::string_view bytes);

class Result {
 public:
  static Result ofText(std::string_view text);
  static Result ofRecord(json::object record);

  void addText(std::string_view text);
  void addImage(std::string_view bytes);
  void markFailed() { failed_ = true; }
  json::object toJson() &&;

 private:
  json::array content_;
  std::optional<json::object> record_;
  bool failed_ = false;
};

}  // namespace sandlot::api::mcp
