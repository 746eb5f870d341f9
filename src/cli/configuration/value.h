#pragma once

#include <fmt/format.h>

#include <string>
#include <variant>
#include <vector>

#include "base/enum_names.h"
#include "base/files.h"
#include "base/text.h"
#include "base/time.h"

namespace sandlot::cli::configuration {

// Empty if there is none.
fs::path homeFolder();

// One value of the file. Asking for it as what it is not throws.
class Value {
 public:
  using List = std::vector<Value>;
  using Table = std::vector<std::pair<std::string, Value>>;
  using Content = std::variant<std::monostate, bool, int64_t, std::string, List, Table>;

  Value(const fs::path& file, size_t line, std::string key, Content content);

  const std::string& key() const { return key_; }
  bool isTable() const { return std::holds_alternative<Table>(content_); }
  bool isEmptyText() const;
  [[noreturn]] void reject(std::string_view problem) const;

  bool flag() const;
  int64_t number(int64_t least, int64_t most) const;
  std::string text(std::string_view example) const;
  fs::path path() const;
  // A bare name is left for a search of PATH.
  std::string program() const;
  // Text that `check` does not throw for.
  std::string checkedText(std::string_view example, void (*check)(const std::string&)) const;
  std::string address() const;
  // An http or https URL with no path, and no "/" at the end.
  std::string origin() const;
  std::string domain() const;
  Duration duration() const;
  const List& items() const;
  const Table& members() const;

  template <typename Enum, size_t Count>
  Enum choice(const EnumNames<Enum, Count>& names) const {
    const auto* given = std::get_if<std::string>(&content_);
    const auto value = names.find(lowerCase(given != nullptr ? *given : ""));
    if (!value) reject(fmt::format("must be one of \"{}\"", fmt::join(names.names, "\", \"")));
    return *value;
  }

 private:
  const fs::path* file_;
  size_t line_;
  std::string key_;
  Content content_;
};

// The whole file as one table, which must not outlive `file`.
Value parseToml(std::string_view text, const fs::path& file);

}  // namespace sandlot::cli::configuration
