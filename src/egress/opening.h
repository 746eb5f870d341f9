#pragma once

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

// What is still incomplete at kMaxOpeningSize is malformed.
Opening parseOpening(std::string_view bytes);

}  // namespace sandlot::egress
