#include "api/proxy/tokens.h"

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/text.h"
#include "control/sessions/sessions.h"

namespace sandlot::api::proxy {
namespace {

constexpr std::string_view kSubprotocols = "Sec-WebSocket-Protocol";

bool isOwnCredential(const std::string& name, std::string_view value, std::string_view envdToken) {
  const std::string lower = lowerCase(name);
  if (lower == "x-access-token") return secretsEqual(value, envdToken);
  return lower == "authorization" && control::isAttachToken(split(value, ' ').back());
}

}  // namespace

std::string_view attachTokenIn(const http::Headers& headers) {
  if (control::isAttachToken(headers.bearerToken())) return headers.bearerToken();
  return attachTokenInSubprotocols(headers);
}

std::string_view attachTokenInSubprotocols(const http::Headers& headers) {
  const auto offered = headers.list(kSubprotocols);
  const auto found = std::ranges::find_if(offered, control::isAttachToken);
  return found == offered.end() ? std::string_view() : *found;
}

http::Headers withoutTokens(const http::Headers& headers, std::string_view envdToken) {
  http::Headers kept;
  for (const auto& [name, value] : headers) {
    if (!isOwnCredential(name, value, envdToken)) kept.add(name, value);
  }
  kept.remove(kTrafficTokenHeader);
  auto offered = headers.list(kSubprotocols);
  if (std::erase_if(offered, control::isAttachToken) > 0) {
    kept.remove(kSubprotocols);
    if (!offered.empty()) kept.add(kSubprotocols, fmt::to_string(fmt::join(offered, ", ")));
  }
  return kept;
}

}  // namespace sandlot::api::proxy
