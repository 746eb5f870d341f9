#include "cli/server/client_listeners.h"

#include "api/api.h"
#include "api/dashboard/pages.h"
#include "api/gateway/behind_tls.h"
#include "http/tls.h"

namespace sandlot::cli {
namespace {

// A listener's URL, under a name that its certificate is for. It blocks.
std::string urlFor(const Settings& settings, const std::string& listen, const std::string& plain) {
  if (settings.tlsCertificate.empty()) return plain;
  const http::Endpoint bound = http::Url::parse(plain).endpoint;
  const std::string domain = settings.domain.substr(0, settings.domain.find(':'));
  std::vector<std::string> names{bound.host, http::Endpoint::parse(listen).host};
  if (bound.isLoopback()) names.emplace_back("localhost");
  names.insert(names.end(), {"api." + domain, domain});
  for (const std::string& name : names) {
    if (http::certificateCovers(settings.tlsCertificate, name)) {
      return "https://" + http::Endpoint{name, bound.port}.text();
    }
  }
  log::warning(
      "the TLS certificate is for neither {0} nor api.{1} nor {1}, so clients will refuse {2}; set "
      "domain to a name that it is for",
      bound.host, domain, plain);
  return plain;
}

http::Handler asSeenAt(const std::string& publicUrl, http::Handler handler) {
  if (!publicUrl.starts_with("https:")) return handler;
  return api::gateway::behindTls(std::move(handler));
}

}  // namespace

Task<> ClientListeners::start(const Settings& settings, http::Handler management,
                              http::Handler data, ServerAddress& address) {
  const auto site = std::make_shared<api::dashboard::Site>();
  management = asSeenAt(settings.publicUrl, api::dashboard::withPages(site, std::move(management)));
  data = asSeenAt(settings.publicDataUrl, std::move(data));
  http::ServerOptions options{.listen = settings.listen, .errorJson = api::managementErrorJson};
  if (!settings.tlsKey.empty()) options.tls = {settings.tlsCertificate, settings.tlsKey};
  management_ = co_await http::Server::start(options, management);
  options.listen = settings.dataListen;
  options.errorJson = api::dataPlaneErrorJson;
  dataPlane_ = co_await http::Server::start(options, data);
  co_await offload([&] {
    address.url = urlFor(settings, settings.listen, management_->url());
    address.dataUrl = urlFor(settings, settings.dataListen, dataPlane_->url());
  });
  address.publicUrl = settings.publicUrl.empty() ? address.url : settings.publicUrl;
  address.publicDataUrl = settings.publicDataUrl.empty() ? address.dataUrl : settings.publicDataUrl;
  address.domain = settings.domain;
  if (address.domain.find(':') == std::string::npos) {
    address.domain += fmt::format(":{}", http::Url::parse(address.publicDataUrl).endpoint.port);
  }
  site->dataUrl = address.publicDataUrl;
  site->domain = address.domain;
  site->sharesHost =
      settings.publicDataUrl.empty() && http::Endpoint::parse(settings.listen).host ==
                                            http::Endpoint::parse(settings.dataListen).host;
}

Task<> ClientListeners::stop(Duration grace) {
  std::vector<Task<>> both;
  both.push_back(management_->stop(grace));
  both.push_back(dataPlane_->stop(grace));
  co_await allOf(std::move(both));
}

}  // namespace sandlot::cli
