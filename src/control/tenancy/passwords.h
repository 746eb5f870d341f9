#pragma once

#include <optional>
#include <string>
#include <string_view>

// Both take 32 MiB and a good part of a second, by design.
namespace sandlot::control {

// "scrypt$N$r$p$salt$digest", so that the cost can rise without breaking stored ones.
std::string hashPassword(std::string_view password);
// With no hash it takes as long, and is false.
bool passwordMatches(std::string_view password, const std::optional<std::string>& hash);

}  // namespace sandlot::control
