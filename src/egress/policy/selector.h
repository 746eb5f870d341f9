#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "egress/policy/address.h"

namespace sandlot::egress {

// "example.com"; "*.example.com", which is every name below it but not itself; or "*".
class NamePattern {
 public:
  static std::optional<NamePattern> parse(std::string_view text);

  // `name` must be canonical.
  bool matches(std::string_view name) const;
  bool isWildcard() const { return text_.starts_with('*'); }
  const std::string& text() const { return text_; }

  bool operator==(const NamePattern&) const = default;

 private:
  std::string text_;
};

struct PortRange {
  uint16_t first = 0;
  uint16_t last = 0;

  // "443" or "8000-8100".
  static std::optional<PortRange> parse(std::string_view text);
  std::string text() const;

  bool operator==(const PortRange&) const = default;
};

// The destinations that a rule is about.
struct Selector {
  static constexpr size_t kMaxPorts = 64;

  std::variant<Range, NamePattern> hosts;
  std::vector<PortRange> ports;  // Empty for all.

  // "192.0.2.1", "10.0.0.0/8:5432", "*.example.com:80,443", "[2001:db8::/32]:8000-8100".
  static std::optional<Selector> parse(std::string_view text);
  std::string text() const;

  const Range* range() const { return std::get_if<Range>(&hosts); }
  const NamePattern* pattern() const { return std::get_if<NamePattern>(&hosts); }
  bool covers(uint16_t port) const;

  bool operator==(const Selector&) const = default;
};

// Completes "must be ...", for a text that Selector::parse refused.
inline constexpr std::string_view kSelectorForms =
    "an address, a CIDR range, a domain or a wildcard, with optional ports, as in 192.0.2.1, "
    "192.0.2.0/24, example.com:443 or *.example.com";

}  // namespace sandlot::egress
