#pragma once

#include <span>
#include <string_view>

namespace sandlot::store {

// The schema's version is the number of these that have been applied. Released ones never change.
std::span<const char* const> migrations();

// `holder` names the database.
void refuseNewerSchema(std::string_view holder, size_t version);

}  // namespace sandlot::store
