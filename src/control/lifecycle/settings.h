#pragma once

#include "store/sandboxes.h"

// What a client can change in a sandbox's record, and what the record takes from its template.
namespace sandlot::control {

// The members of an update. For the last two, null asks for the template's default.
inline constexpr std::string_view kMetadata = "metadata";
inline constexpr std::string_view kNetwork = "network";
inline constexpr std::string_view kAutoLifecycle = "auto_lifecycle";

struct TemplateDefaults {
  json::object network;
  std::optional<json::object> autoLifecycle;
};

// For a new sandbox, where its client asked for nothing else.
void inheritDefaults(store::Sandbox& record, const TemplateDefaults& defaults);

void applySettings(store::Sandbox& record, const json::object& changes,
                   const TemplateDefaults& defaults);

}  // namespace sandlot::control
