#include "control/lifecycle/settings.h"

#include "control/network/policies.h"
#include "control/sandboxes.h"

namespace sandlot::control {
namespace {

// Without a policy, the server's default holds.
void setIdlePolicy(store::Sandbox& record, const std::optional<json::object>& policy) {
  record.autoLifecycle = policy.value_or(json::object());
  record.expiry = policy ? std::nullopt : std::optional(kDefaultExpiry);
  record.expiresAt.reset();
}

}  // namespace

void inheritDefaults(store::Sandbox& record, const TemplateDefaults& defaults) {
  record.network = withTemplateDefault(record.network, defaults.network);
  if (record.expiry && record.expiry->isDefault) setIdlePolicy(record, defaults.autoLifecycle);
}

void applySettings(store::Sandbox& record, const json::object& changes,
                   const TemplateDefaults& defaults) {
  if (const auto* metadata = changes.if_contains(kMetadata))
    record.metadata = metadata->as_object();
  if (const auto* network = changes.if_contains(kNetwork)) {
    record.network = withProfilesOf(network->is_null() ? defaults.network : network->as_object(),
                                    record.network);
  }
  if (const auto* policy = changes.if_contains(kAutoLifecycle)) {
    setIdlePolicy(record, policy->is_null() ? defaults.autoLifecycle : policy->as_object());
  }
}

}  // namespace sandlot::control
