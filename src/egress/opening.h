#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sandlot::egress {

inline constexpr size_t kMaxOpeningSize = 32 << 10;

// What the first bytes from a client say about the server that it wants.
struct Opening {
  enum class Kind { Incomplete, Malformed, Tls, Http, Other };
  Kind kind = Kind::Incomplete;
  std::string name;  // The SNI or Host as it was spelled, without a port. It may be empty.

  bool operator==(const Opening&) const = default;
};

// Where the client is taken to speak first, and its first line to be a request until it has ended.
inline bool isWebPort(uint16_t port) { return port == 80 || port == 443; }

// What is still incomplete at kMaxOpeningSize is malformed.
Opening parseOpening(std::string_view bytes, bool onWebPort = false);

}  // namespace sandlot::egress
