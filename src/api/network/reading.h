#pragma once

#include "api/json_reader.h"
#include "control/network/settings.h"
#include "egress/policy/policy.h"

// What the two APIs' policies have in common.
namespace sandlot::api::network {

inline constexpr size_t kMaxSelectors = 4096;  // In each list.
inline constexpr size_t kMaxHeaderRules = 256;
inline constexpr size_t kMaxHeadersPerRule = 32;

// None if the record is damaged, or of a newer format. Such a sandbox reaches nothing.
std::optional<control::NetworkSettings> readableSettings(const json::object& record);
// None if the list is absent.
std::vector<Field> itemsOf(const Field& list, size_t most);
// Refuses with the field's text, and with what it must be.
[[noreturn]] void refuseText(const Field& field, std::string_view wanted);
// Refuses a header that cannot be set, or that the rule sets already. `place` is named in errors.
void addHeader(egress::HeaderRule& rule, egress::InjectedHeader header, const Field& place);

}  // namespace sandlot::api::network
