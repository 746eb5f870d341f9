#pragma once

#include "api/call.h"

// The routes of E2B's control plane.
namespace sandlot::api::e2b {

// The highest that the SDKs ask for before they use a feature.
inline constexpr std::string_view kEnvdVersion = "0.6.4";

Task<Reply> createSandbox(const Call& call, Duration defaultTimeout);
Task<Reply> connectSandbox(const Call& call);
Task<Reply> pauseSandbox(const Call& call);
Task<Reply> killSandbox(const Call& call);
Task<Reply> setTimeout(const Call& call);

Task<Reply> getSandbox(const Call& call);
Task<Reply> listSandboxes(const Call& call);
Task<Reply> getMetrics(const Call& call);
Task<Reply> getLogs(const Call& call);

Task<Reply> listTemplates(const Call& call);
Task<Reply> getTemplateAlias(const Call& call);

inline Reply arrayReply(const json::array& items) {
  return {200, std::string(kJson), json::serialize(items)};
}

}  // namespace sandlot::api::e2b
