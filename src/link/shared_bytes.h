#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace sandlot::link {

// Bytes that several may hold without copying them.
struct SharedBytes {
  std::shared_ptr<const void> owner;
  std::string_view view;

  static SharedBytes of(std::string bytes) {
    const auto owner = std::make_shared<const std::string>(std::move(bytes));
    return {owner, *owner};
  }
};

}  // namespace sandlot::link
