#include "http/message.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>

#include "base/text.h"

namespace sandlot::http {
namespace {

bool sameName(std::string_view left, std::string_view right) {
  return left.size() == right.size() && strncasecmp(left.data(), right.data(), left.size()) == 0;
}

bool isControl(unsigned char letter) { return (letter < 0x20 && letter != '\t') || letter == 0x7F; }

}  // namespace

bool isToken(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char letter) {
    return letter > ' ' && letter < 0x7F &&
           std::string_view("\"(),/:;<=>?@[\\]{}").find(letter) == std::string_view::npos;
  });
}

void Headers::add(std::string_view name, std::string_view value) {
  if (!isToken(name)) throw Error(Code::InvalidRequest, quote(name) + " is not a header's name");
  if (std::ranges::any_of(value, isControl)) {
    throw Error(Code::InvalidRequest, "the header " + quote(name) + " has a control character");
  }
  fields_.emplace_back(name, value);
}

void Headers::set(std::string_view name, std::string_view value) {
  // Adding first keeps the old value if the new one is refused, and lets either be a view of it.
  add(name, value);
  Field added = std::move(fields_.back());
  fields_.pop_back();
  remove(added.first);
  fields_.push_back(std::move(added));
}

void Headers::remove(std::string_view name) {
  std::erase_if(fields_, [&](const Field& field) { return sameName(field.first, name); });
}

void Headers::removeHopByHop() {
  const auto listed = list("Connection");
  for (const auto& name : std::vector<std::string>(listed.begin(), listed.end())) remove(name);
  for (const char* name : {"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
                           "Proxy-Connection", "TE", "Trailer", "Transfer-Encoding", "Upgrade"}) {
    remove(name);
  }
}

std::optional<std::string_view> Headers::find(std::string_view name) const {
  for (const auto& field : fields_) {
    if (sameName(field.first, name)) return field.second;
  }
  return std::nullopt;
}

std::vector<std::string_view> Headers::list(std::string_view name) const {
  std::vector<std::string_view> items;
  for (const auto& field : fields_) {
    if (!sameName(field.first, name)) continue;
    for (const std::string_view item : split(field.second, ',')) {
      if (!trim(item).empty()) items.push_back(trim(item));
    }
  }
  return items;
}

bool Headers::lists(std::string_view name, std::string_view item) const {
  return std::ranges::any_of(list(name), [&](auto listed) { return sameName(listed, item); });
}

std::string Headers::mediaType() const {
  return lowerCase(trim(split(get("Content-Type"), ';').front()));
}

std::string_view Headers::bearerToken() const {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view value = get("Authorization");
  if (!sameName(value.substr(0, kScheme.size()), kScheme)) return {};
  return trim(value.substr(kScheme.size()));
}

Error tooLarge(std::string_view what, uint64_t limit) {
  return {Code::InvalidRequest, fmt::format("{} is over the limit of {} bytes", what, limit),
          EMSGSIZE};
}

bool isTooLarge(const Error& error) { return error.systemError() == EMSGSIZE; }

}  // namespace sandlot::http
