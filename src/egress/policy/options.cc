#include "egress/policy/options.h"

#include <algorithm>

#include "base/text.h"
#include "http/url.h"

namespace sandlot::egress {

std::optional<UpstreamProxy> parseProxyUrl(std::string_view url) {
  constexpr size_t kMaxCredentialBytes = 255;  // SOCKS5 gives each length one byte.
  const size_t schemeEnd = url.find("://");
  const std::string scheme = lowerCase(url.substr(0, schemeEnd));
  if (schemeEnd == url.npos || (scheme != "http" && scheme != "socks5")) return std::nullopt;
  url.remove_prefix(schemeEnd + 3);
  if (url.ends_with('/')) url.remove_suffix(1);

  UpstreamProxy proxy;
  proxy.kind = scheme == "http" ? UpstreamProxy::Kind::Http : UpstreamProxy::Kind::Socks5;
  if (const size_t at = url.rfind('@'); at != url.npos) {
    const size_t colon = std::min(url.find(':'), at);
    const auto username = http::percentDecode(url.substr(0, colon));
    const auto password =
        http::percentDecode(colon < at ? url.substr(colon + 1, at - colon - 1) : "");
    if (!username || !password) return std::nullopt;
    if (std::max(username->size(), password->size()) > kMaxCredentialBytes) return std::nullopt;
    proxy.username = *username;
    proxy.password = *password;
    url.remove_prefix(at + 1);
  }
  const auto address = HostAndPort::parse(url);
  if (!address) return std::nullopt;
  proxy.address = *address;
  return proxy;
}

}  // namespace sandlot::egress
