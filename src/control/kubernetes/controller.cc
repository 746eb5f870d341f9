#include "control/kubernetes/controller.h"

#include <unistd.h>

#include "base/crypto.h"
#include "base/log.h"
#include "base/text.h"
#include "base/watchdog.h"
#include "control/kubernetes/lease.h"
#include "control/kubernetes/reconcilers.h"
#include "http/tls.h"

namespace sandlot::control::kubernetes {
namespace {

constexpr const char* kServiceAccountFolder = "/var/run/secrets/kubernetes.io/serviceaccount";
constexpr Duration kReleasePatience = 2s;

[[noreturn]] void refuseOutsidePod(std::string_view lack, std::string_view key) {
  throw Error(Code::FailedPrecondition,
              fmt::format("[kubernetes] is enabled, but {}; run in a pod with a service account's "
                          "token, or set kubernetes.{}",
                          lack, key));
}

std::string podsApiServer() {
  const char* host = getenv("KUBERNETES_SERVICE_HOST");
  const char* port = getenv("KUBERNETES_SERVICE_PORT");
  const auto number = parseNumber<uint16_t>(port != nullptr ? port : "443");
  if (host == nullptr || !number) refuseOutsidePod("KUBERNETES_SERVICE_HOST is not set", "url");
  return "https://" + http::Endpoint{host, *number}.text();
}

// It blocks.
Options completed(Options options) {
  const fs::path account = kServiceAccountFolder;
  if (options.url.empty()) options.url = podsApiServer();
  if (options.tokenFile.empty()) options.tokenFile = account / "token";
  if (options.caFile.empty() && fs::exists(account / "ca.crt")) options.caFile = account / "ca.crt";
  if (options.namespaceName.empty()) {
    options.namespaceName = trim(readFileIfPresent(account / "namespace").value_or(""));
  }
  if (options.namespaceName.empty()) refuseOutsidePod("no namespace is known", "namespace");
  if (trim(readFileIfPresent(options.tokenFile).value_or("")).empty()) {
    refuseOutsidePod(fmt::format("there is no token in {}", quote(options.tokenFile.native())),
                     "token_file");
  }
  http::clientContext(options.caFile);
  return options;
}

// In a pod, the host's name is the pod's.
std::string newHolderName() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}_{}", host.data(), toHex(randomBytes(8)));
}

class LeasedController final : public Controller {
 public:
  explicit LeasedController(const Options& options)
      : server_({.url = http::Url::parse(options.url),
                 .caFile = options.caFile,
                 .tokenFile = options.tokenFile}),
        lease_(server_, options.namespaceName, newHolderName()),
        resources_("/apis/sandlot.dev/v1alpha1/namespaces/" +
                   http::percentEncode(options.namespaceName)) {}

  void start(Gateway gateway) override {
    // This process has bound that address itself, and its certificate is for clients' names.
    gateway_.emplace(Peer::Access{
        .url = http::Url::parse(gateway.url), .checksCertificate = false, .token = gateway.apiKey});
    spawn(run(std::move(gateway)));
  }

  Task<> stop() override {
    stopping_.request_stop();
    term_.request_stop();
    if (!hasLed_) co_return;
    std::stop_source patience;
    const Watchdog tooSlow(after(kReleasePatience), [&] { patience.request_stop(); });
    auto failure = co_await attempt(lease_.release(patience.get_token()));
    if (failure && failure->code() == Code::Conflict) {
      // A renewal was still on its way.
      failure = co_await attempt(lease_.release(patience.get_token()));
    }
    if (failure) log::warning("the Kubernetes Lease is left to run out: {}", failure->what());
  }

 private:
  Task<> run(Gateway gateway) {
    const std::stop_token stopping = stopping_.get_token();
    while (true) {
      co_await lease_.acquire(stopping);
      if (stopping.stop_requested()) co_return;
      log::info("took the Kubernetes Lease as {}", lease_.holder());
      hasLed_ = true;
      term_ = std::stop_source();
      const Term term{server_, resources_, term_.get_token()};
      spawn(reconcilePools(term, gateway.pools, gateway.organizationId));
      spawn(reconcileTemplates(term, *gateway_));
      spawn(reconcileCordons(term, gateway.fleet));
      co_await lease_.hold(stopping);
      term_.request_stop();
      if (!stopping.stop_requested()) log::warning("lost the Kubernetes Lease");
    }
  }

  Peer server_;
  Lease lease_;
  std::string resources_;
  std::optional<Peer> gateway_;
  std::stop_source stopping_;
  std::stop_source term_;
  bool hasLed_ = false;
};

}  // namespace

Task<std::unique_ptr<Controller>> Controller::open(Options options) {
  const Options whole = co_await offload([&] { return completed(options); });
  co_return std::make_unique<LeasedController>(whole);
}

}  // namespace sandlot::control::kubernetes
