#include "egress/policy/selector.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace sandlot::egress {

std::optional<NamePattern> NamePattern::parse(std::string_view text) {
  NamePattern pattern;
  if (text == "*") {
    pattern.text_ = text;
    return pattern;
  }
  const size_t wildcard = text.starts_with("*.") ? 2 : 0;
  const auto name = canonicalName(text.substr(wildcard));
  if (!name) return std::nullopt;
  pattern.text_ = std::string(text.substr(0, wildcard)) + *name;
  return pattern;
}

bool NamePattern::matches(std::string_view name) const {
  if (name.empty()) return false;
  return isWildcard() ? name.ends_with(std::string_view(text_).substr(1)) : name == text_;
}

std::optional<PortRange> PortRange::parse(std::string_view text) {
  const size_t dash = text.find('-');
  const auto first = parseNumber<uint16_t>(text.substr(0, dash));
  const auto last = dash == text.npos ? first : parseNumber<uint16_t>(text.substr(dash + 1));
  if (!first || !last || *first == 0 || *first > *last) return std::nullopt;
  return PortRange{*first, *last};
}

std::string PortRange::text() const {
  return first == last ? std::to_string(first) : fmt::format("{}-{}", first, last);
}

std::optional<Selector> Selector::parse(std::string_view text) {
  Selector selector;
  const size_t colon = text.rfind(':');
  if (colon != text.npos && (text.find(':') == colon || text[colon - 1] == ']')) {
    for (const std::string_view item : split(text.substr(colon + 1), ',')) {
      const auto ports = PortRange::parse(item);
      if (!ports || selector.ports.size() == kMaxPorts) return std::nullopt;
      selector.ports.push_back(*ports);
    }
    text = text.substr(0, colon);
  }
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  if (const auto range = Range::parse(bracketed ? text.substr(1, text.size() - 2) : text)) {
    selector.hosts = *range;
  } else if (const auto pattern = NamePattern::parse(text)) {
    selector.hosts = *pattern;
  } else {
    return std::nullopt;
  }
  return selector;
}

std::string Selector::text() const {
  std::string text = range() != nullptr ? range()->text() : pattern()->text();
  if (!ports.empty() && text.find(':') != text.npos) text = "[" + text + "]";
  char separator = ':';
  for (const PortRange& item : ports) {
    text += separator + item.text();
    separator = ',';
  }
  return text;
}

bool Selector::covers(uint16_t port) const {
  return ports.empty() || std::ranges::any_of(ports, [&](const PortRange& item) {
           return item.first <= port && port <= item.last;
         });
}

}  // namespace sandlot::egress
