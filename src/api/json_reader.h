#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "base/time.h"

namespace sandlot::api {

// Parses what a client sent. Code::InvalidRequest says where it is broken.
json::value parseJson(std::string_view text);
// Roughly, and never too few. Too many are http::isTooLarge().
size_t countJsonValues(std::string_view text);

// A place in a client's JSON, which must outlive it. Null counts as absent. Reading a value that is
// absent or of the wrong type is refused with 422, and one beyond its limits with 400; either error
// names the field.
class Field {
 public:
  explicit Field(const json::value& root) : value_(&root) {}

  explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }
  const json::value& value() const;

  // A member that is a field in its own right, such as "resources.vcpu".
  Field operator[](std::string_view key) const;
  // A member whose errors count as this field's.
  Field part(std::string_view key) const;
  std::vector<Field> items(size_t least, size_t most) const;
  std::vector<std::pair<std::string_view, Field>> entries(size_t most) const;
  // Refuses any other member.
  void allowOnly(std::initializer_list<std::string_view> keys) const;

  // Any string at all.
  std::string_view anyText() const;
  // Without NUL.
  std::string text(size_t mostBytes) const;
  std::string nonEmptyText(size_t mostBytes) const;
  std::string textOrEmpty(size_t mostBytes) const { return *this ? text(mostBytes) : ""; }
  std::string base64() const;
  int64_t integer(int64_t least, int64_t most) const;
  bool boolean() const;
  bool booleanOr(bool whenAbsent) const { return *this ? boolean() : whenAbsent; }
  Duration duration() const;
  Duration wholeSeconds() const;

  template <typename Enum, size_t Count>
  Enum choice(const EnumNames<Enum, Count>& names) const {
    return static_cast<Enum>(indexAmong(names.names));
  }

  // Both complete a sentence that begins with the field's name.
  [[noreturn]] void refuse(std::string_view problem) const;
  [[noreturn]] void refuseShape(std::string_view problem) const;
  [[noreturn]] void refuseAsUnsupported() const;

 private:
  Field(const json::value* value, std::string field, std::string label)
      : value_(value), field_(std::move(field)), label_(std::move(label)) {}

  const json::value& require(bool (json::value::*is)() const noexcept,
                             std::string_view expected) const;
  const json::object& object() const;
  size_t indexAmong(std::span<const std::string_view> names) const;
  Error describe(std::string_view problem) const;

  const json::value* value_;
  std::string field_;  // For programs: "env".
  std::string label_;  // For people: "env['PATH']".
};

}  // namespace sandlot::api
