#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace sandlot {

// The names of an enum's values, in the order of their declaration.
template <typename Enum, size_t Count>
struct EnumNames {
  std::array<std::string_view, Count> names;

  constexpr std::string_view operator[](Enum value) const {
    return names.at(static_cast<size_t>(value));
  }

  constexpr std::optional<Enum> find(std::string_view name) const {
    for (size_t index = 0; index < Count; ++index) {
      if (names[index] == name) return static_cast<Enum>(index);
    }
    return std::nullopt;
  }
};

template <typename Enum, typename... Names>
constexpr auto enumNames(Names... names) {
  return EnumNames<Enum, sizeof...(Names)>{{names...}};
}

}  // namespace sandlot
