#include "api/dashboard/pages.h"

#include <fmt/format.h>

#include "api/e2b/destination.h"
#include "base/crypto.h"
#include "base/embedded.h"
#include "base/text.h"

SANDLOT_EMBEDDED(dashboardPage)
SANDLOT_EMBEDDED(dashboardIcon)
SANDLOT_EMBEDDED(dashboardScript)
SANDLOT_EMBEDDED(dashboardStyle)

namespace sandlot::api::dashboard {
namespace {

constexpr std::string_view kDataPlaneMark = "@DATA_PLANE@";
constexpr std::string_view kNotBuilt =
    "This sandlot was built without its dashboard, because npm or its packages could not be had.\n"
    "Install npm, see that it reaches a registry, and run ./dev build again.\n";

// xterm.js writes style elements of its own. Trusted types make the browser refuse to read any
// string as markup.
constexpr const char* kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; "
    "connect-src 'self' {}; frame-src {}; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

struct Asset {
  Asset(std::string_view mediaType, std::string_view content)
      : type(mediaType), bytes(content), tag('"' + toHex(sha256(content)) + '"') {}

  std::string_view type;
  std::string_view bytes;
  std::string tag;
};

const Asset* findAsset(const std::string& path) {
  static const std::map<std::string, Asset> assets{
      {"/ui/app.js", {"text/javascript; charset=utf-8", dashboardScript()}},
      {"/ui/app.css", {"text/css; charset=utf-8", dashboardStyle()}},
      {"/ui/icon.svg", {"image/svg+xml", dashboardIcon()}}};
  const auto found = assets.find(path);
  return found == assets.end() ? nullptr : &found->second;
}

bool isPlainName(std::string_view host) {
  return !host.empty() && std::ranges::all_of(host, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-';
  });
}

http::Url dataPlaneFor(const Site& site, const http::Exchange& exchange) {
  http::Url url = http::Url::parse(site.dataUrl);
  const std::string_view authority = exchange.header("Host");
  const std::string_view host = authority.substr(0, authority.find(':'));
  if (site.sharesHost && isPlainName(host)) url.endpoint.host = host;
  return url;
}

Task<> sendPage(const Site& site, http::Exchange& exchange) {
  if (dashboardScript().empty()) {
    co_return co_await exchange.respond(503, "text/plain; charset=utf-8", kNotBuilt);
  }
  const http::Url data = dataPlaneFor(site, exchange);
  const std::string scheme = data.secure ? "wss://" : "ws://";
  // A policy cannot name an IPv6 address.
  const std::string sockets =
      fmt::format("{}{}:{}", scheme, isPlainName(data.endpoint.host) ? data.endpoint.host : "*",
                  data.endpoint.port);
  const std::string previews = fmt::format("http://*.{0} https://*.{0}", site.domain);
  http::Headers& headers = exchange.responseHeaders();
  headers.set("Content-Security-Policy", fmt::format(kContentPolicy, sockets, previews));
  headers.set("Cross-Origin-Opener-Policy", "same-origin");
  headers.set("Referrer-Policy", "no-referrer");

  std::string page(dashboardPage());
  page.replace(page.find(kDataPlaneMark), kDataPlaneMark.size(),
               http::percentEncode(scheme + data.endpoint.text() + data.target));
  co_await exchange.respond(200, "text/html; charset=utf-8", page);
}

Task<> sendAsset(const Asset& asset, http::Exchange& exchange) {
  exchange.responseHeaders().set("ETag", asset.tag);
  if (exchange.header("If-None-Match") == asset.tag) co_return co_await exchange.respond(304);
  co_await exchange.respond(200, asset.type, asset.bytes);
}

bool asksForPage(const Site& site, const http::Exchange& exchange) {
  const std::string& path = exchange.target().path;
  const bool isBrowsing = exchange.header("Accept").starts_with("text/html");
  const bool isOurs = path.starts_with("/ui") ? path == "/ui" || path == "/ui/" || findAsset(path)
                                              : path == "/" && isBrowsing;
  // Under a preview's name the dashboard would share an origin with a sandbox's pages.
  return isOurs && (exchange.method() == "GET" || exchange.method() == "HEAD") &&
         !site.dataUrl.empty() && exchange.header("E2b-Sandbox-Id").empty() &&
         !e2b::destinationOf(exchange.request().headers, site.domain);
}

Task<> servePage(const Site& site, http::Exchange& exchange) {
  const std::string& path = exchange.target().path;
  exchange.responseHeaders().set("Cache-Control", "no-cache");
  exchange.responseHeaders().set("X-Content-Type-Options", "nosniff");
  if (path == "/ui/") return sendPage(site, exchange);
  if (const Asset* asset = findAsset(path)) return sendAsset(*asset, exchange);
  // It is relative, since a proxy may put the server under a path.
  exchange.responseHeaders().set("Location", "ui/");
  return exchange.respond(302);
}

}  // namespace

http::Handler withPages(std::shared_ptr<const Site> site, http::Handler management) {
  return [site = std::move(site), management = std::move(management)](http::Exchange& exchange) {
    return asksForPage(*site, exchange) ? servePage(*site, exchange) : management(exchange);
  };
}

}  // namespace sandlot::api::dashboard
