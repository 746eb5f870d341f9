#pragma once

#include <optional>
#include <string>

#include "api/json_reader.h"

// What both APIs take for a secret. No error repeats a value.
namespace sandlot::api::secrets {

std::string checkedName(std::string_view name);
std::string readValue(const Field& value);
// Empty when absent.
std::optional<StringMap> readMetadata(const Field& metadata);

}  // namespace sandlot::api::secrets
