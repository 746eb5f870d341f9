#include "api/proxy/cdp.h"

#include <fmt/format.h>

#include "base/json.h"

namespace sandlot::api::proxy {
namespace {

// Replaces `marker` and the host that follows it.
void replaceHost(json::value& url, std::string_view marker, std::string_view replacement) {
  if (!url.is_string()) return;
  std::string text(url.get_string());
  const size_t start = text.find(marker);
  if (start == std::string::npos) return;
  const size_t path = text.find('/', start + marker.size());
  if (path != std::string::npos) url = text.replace(start, path - start, replacement);
}

void rewriteTarget(json::value& target, std::string_view scheme, std::string_view base) {
  if (!target.is_object()) return;
  for (auto& [name, url] : target.get_object()) {
    if (name == "webSocketDebuggerUrl") {
      replaceHost(url, "ws://", fmt::format("{}://{}", scheme, base));
    } else if (name.starts_with("devtoolsFrontendUrl")) {
      replaceHost(url, "ws=", fmt::format("{}={}", scheme, base));
    }
  }
}

}  // namespace

bool listsDebuggerUrls(std::string_view target) {
  std::string_view path = target.substr(0, target.find('?'));
  if (path.ends_with('/')) path.remove_suffix(1);
  return path == "/json" || path == "/json/list" || path == "/json/version" || path == "/json/new";
}

std::string rewriteDebuggerUrls(const std::string& body, bool secure, std::string_view base) {
  json::error_code error;
  json::value document = json::parse(body, error);
  if (error) return body;
  const std::string_view scheme = secure ? "wss" : "ws";
  if (json::array* targets = document.if_array()) {
    for (json::value& target : *targets) rewriteTarget(target, scheme, base);
  } else {
    rewriteTarget(document, scheme, base);
  }
  return json::serialize(document);
}

}  // namespace sandlot::api::proxy
