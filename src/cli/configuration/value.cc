#include "cli/configuration/value.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "cli/configuration.h"
#include "http/url.h"

namespace sandlot::cli::configuration {
namespace {

bool isHostName(std::string_view name) {
  constexpr size_t kMaxLabel = 63;
  constexpr size_t kMaxName = 214;  // DNS allows 253, and a port and an id go in front.
  const auto isLabel = [](std::string_view label) {
    return !label.empty() && label.size() <= kMaxLabel &&
           label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == label.npos;
  };
  const auto labels = split(name, '.');
  const bool isAddress = parseNumber<unsigned>(labels.back()).has_value();
  return name.size() <= kMaxName && !isAddress && std::ranges::all_of(labels, isLabel);
}

}  // namespace

fs::path homeFolder() {
  if (const auto home = environmentVariable("HOME")) return *home;
  if (const passwd* account = getpwuid(getuid())) return account->pw_dir;
  return {};
}

Value::Value(const fs::path& file, size_t line, std::string key, Content content)
    : file_(&file), line_(line), key_(std::move(key)), content_(std::move(content)) {}

bool Value::isEmptyText() const {
  const auto* value = std::get_if<std::string>(&content_);
  return value != nullptr && value->empty();
}

void Value::reject(std::string_view problem) const {
  throw Error(Code::InvalidRequest,
              fmt::format("{}:{}: {} {}", file_->string(), line_, quote(key_), problem));
}

bool Value::flag() const {
  const auto* value = std::get_if<bool>(&content_);
  if (value == nullptr) reject("must be true or false, without quotes");
  return *value;
}

int64_t Value::number(int64_t least, int64_t most) const {
  const auto* value = std::get_if<int64_t>(&content_);
  if (value == nullptr || *value < least || *value > most) {
    reject(fmt::format("must be a whole number from {} to {}, without quotes", least, most));
  }
  return *value;
}

std::string Value::text(std::string_view example) const {
  const auto* value = std::get_if<std::string>(&content_);
  if (value == nullptr || value->empty() || value->find('\0') != std::string::npos) {
    reject(fmt::format("must be a string such as \"{}\"", example));
  }
  return *value;
}

fs::path Value::path() const {
  const std::string value = text("/var/lib/sandlot");
  if (value.starts_with("~/")) return homeFolder() / value.substr(2);
  return fs::absolute(*file_).parent_path() / value;
}

std::string Value::program() const {
  const std::string value = text("/usr/local/bin/program");
  return value.find('/') == std::string::npos ? value : path().string();
}

std::string Value::checkedText(std::string_view example, void (*check)(const std::string&)) const {
  std::string value = text(example);
  try {
    check(value);
  } catch (const Error& error) {
    reject(std::string("is wrong: ") + error.what());
  }
  return value;
}

std::string Value::address() const {
  return checkedText("127.0.0.1:8080", [](const auto& given) { http::Endpoint::parse(given); });
}

std::string Value::origin() const {
  const http::Url url = http::Url::parse(
      checkedText("https://api.example.com", [](const auto& given) { http::Url::parse(given); }));
  if (!url.target.empty() && url.target != "/") reject("must have no path and no query");
  return (url.secure ? "https://" : "http://") + url.authority;
}

std::string Value::domain() const {
  const std::string value = lowerCase(text("sandboxes.example.com"));
  const auto parts = split(value, ':');
  const bool hasGoodPort = parts.size() == 2 && parseNumber<uint16_t>(parts[1]) > 0;
  if (!isHostName(parts[0]) || (parts.size() > 1 && !hasGoodPort)) {
    reject(
        "must be a DNS name, with a port or without, such as \"sandboxes.example.com:443\"; "
        "leave out any scheme and \"*.\"");
  }
  return value;
}

Duration Value::duration() const {
  const auto value = parseDuration(text("5m"));
  if (!value) reject("must be a positive number and s, m, h or d, such as \"5m\"");
  return *value;
}

const Value::List& Value::items() const {
  if (!std::holds_alternative<List>(content_)) reject("must be a list");
  return std::get<List>(content_);
}

const Value::Table& Value::members() const {
  if (!isTable()) reject("must be a table");
  return std::get<Table>(content_);
}

}  // namespace sandlot::cli::configuration
