#include <fmt/format.h>

#include "base/text.h"
#include "control/kubernetes/reconcilers.h"

namespace sandlot::control::kubernetes {
namespace {

constexpr size_t kMaxConditionMessage = 2048;

json::object readyCondition(const json::value& resource, const Readiness& readiness) {
  const std::string status = readiness.isReady ? "True" : "False";
  std::string since = textAt(resource, "/status/conditions/0/lastTransitionTime");
  if (textAt(resource, "/status/conditions/0/status") != status) {
    since = formatTime(now()).substr(0, 19) + "Z";
  }
  const std::string_view firstLine = split(readiness.message, '\n').front();
  return {{"type", "Ready"},
          {"status", status},
          {"reason", readiness.reason},
          {"message", validUtf8(firstLine.substr(0, kMaxConditionMessage))},
          {"observedGeneration", numberAt(resource, "/metadata/generation")},
          {"lastTransitionTime", since}};
}

}  // namespace

Task<> writeStatus(const Term& term, std::string collection, json::value resource,
                   json::object status, Readiness readiness) {
  status["observedGeneration"] = numberAt(resource, "/metadata/generation");
  status["conditions"].emplace_array().push_back(readyCondition(resource, readiness));
  const json::object* present = valueAt(resource, "/status").if_object();
  if (present != nullptr && *present == status) co_return;
  Request request{.method = "PUT"};
  request.target = fmt::format("{}/{}/status", collection, textAt(resource, "/metadata/name"));
  resource.as_object()["status"] = std::move(status);
  request.body = std::move(resource);
  co_await term.server.send(std::move(request), term.stop);
}

}  // namespace sandlot::control::kubernetes
