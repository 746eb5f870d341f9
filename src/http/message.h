#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

namespace sandlot::http {

// Header fields in their order. Names are compared without regard to case.
class Headers {
 public:
  using Field = std::pair<std::string, std::string>;

  // These throw Code::InvalidRequest for a name that is not a token and for a value with a control
  // character, so no header can add a line to a message.
  void add(std::string_view name, std::string_view value);
  void set(std::string_view name, std::string_view value);
  void remove(std::string_view name);
  // Removes what concerns one connection only, as a proxy must. Content-Length stays.
  void removeHopByHop();

  // The first field of that name.
  std::optional<std::string_view> find(std::string_view name) const;
  // Empty when absent.
  std::string_view get(std::string_view name) const { return find(name).value_or(""); }
  // The comma-separated items of all fields of that name, trimmed.
  std::vector<std::string_view> list(std::string_view name) const;
  // Whether list() has the item, in any case.
  bool lists(std::string_view name, std::string_view item) const;
  // Content-Type in lower case, without its parameters.
  std::string mediaType() const;
  // What follows the scheme in "Authorization: Bearer ...", or empty.
  std::string_view bearerToken() const;

  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }

 private:
  std::vector<Field> fields_;
};

struct RequestHead {
  std::string method;
  std::string target;  // As on the wire: "/a%20b?c=d".
  Headers headers;
};

struct ResponseHead {
  int status = 0;
  Headers headers;
};

// Whether the text may be a method or a header's name.
bool isToken(std::string_view text);

// What a read throws when a body or message is over its limit: Code::InvalidRequest, to be answered
// with 413.
Error tooLarge(std::string_view what, uint64_t limit);
bool isTooLarge(const Error& error);

}  // namespace sandlot::http
