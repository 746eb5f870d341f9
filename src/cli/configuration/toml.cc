#include <toml++/toml.h>

#include <algorithm>

#include "base/error.h"
#include "cli/configuration/value.h"

namespace sandlot::cli::configuration {
namespace {

Value fromToml(const fs::path& file, const std::string& key, const toml::node& node) {
  Value::Content content;
  if (const auto* flag = node.as_boolean()) content = flag->get();
  if (const auto* number = node.as_integer()) content = number->get();
  if (const auto* text = node.as_string()) content = text->get();
  if (const auto* array = node.as_array()) {
    auto& items = content.emplace<Value::List>();
    for (const toml::node& item : *array) items.push_back(fromToml(file, key, item));
  }
  if (const auto* table = node.as_table()) {
    auto& members = content.emplace<Value::Table>();
    const std::string prefix = key.empty() ? key : key + ".";
    for (const auto& [name, member] : *table) {
      members.emplace_back(name.str(), fromToml(file, prefix + std::string(name.str()), member));
    }
  }
  return {file, node.source().begin.line, key, std::move(content)};
}

}  // namespace

Value parseToml(std::string_view text, const fs::path& file) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw Error(Code::InvalidRequest, file.string() + ":1: the file is UTF-16; save it as UTF-8");
  }
  try {
    return fromToml(file, "", toml::parse(text));
  } catch (const toml::parse_error& error) {
    const auto lines = split(text, '\n');
    const size_t line = std::clamp<size_t>(error.source().begin.line, 1, lines.size());
    throw Error(Code::InvalidRequest,
                fmt::format("{}:{}: {} is not valid TOML. {}", file.string(), line,
                            quote(trim(lines[line - 1])), error.description()));
  }
}

}  // namespace sandlot::cli::configuration
