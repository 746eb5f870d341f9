#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sandlot::http {

// A request's target, split first and decoded after, so that "%2F" never separates.
struct Target {
  // Takes the characters that clients leave unescaped, and a stray "%". Throws
  // Code::InvalidRequest unless it is a path or a whole URL.
  static Target parse(std::string_view text);

  // The first parameter of that name.
  std::optional<std::string_view> parameter(std::string_view name) const;

  std::string path;                   // Still encoded, and without the query.
  std::vector<std::string> segments;  // "/a/b/" has "a", "b" and "". Dots are not resolved.
  std::vector<std::pair<std::string, std::string>> query;  // Here "+" is a space.
};

// Makes any text one path segment, or one name or value of a query.
std::string percentEncode(std::string_view text);
// Empty if a "%" begins no escape. A "+" stays as it is.
std::optional<std::string> percentDecode(std::string_view text);

struct Endpoint {
  // "127.0.0.1:8080", "[::1]:0" or "localhost:8080". Throws Code::InvalidRequest.
  static Endpoint parse(std::string_view text);

  std::string text() const;
  bool isLoopback() const;

  std::string host;  // Without brackets.
  uint16_t port = 0;
};

struct Url {
  // Throws Code::InvalidRequest unless it is an http or https URL.
  static Url parse(std::string_view text);

  bool secure = false;
  Endpoint endpoint;
  std::string authority;  // For the Host header.
  std::string target;     // Path and query, encoded. It may be empty.
};

}  // namespace sandlot::http
