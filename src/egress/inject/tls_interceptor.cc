#include "egress/inject/tls_interceptor.h"

#include <fmt/format.h>

#include "egress/inject/relay.h"
#include "http/connection.h"
#include "http/tls.h"
#include "link/host/trust.h"

namespace sandlot::egress {
namespace {

constexpr Duration kHandshakePatience = 60s;

std::string readCertificates(const fs::path& file) {
  try {
    std::string pem = readFile(file);
    http::clientContextTrusting(pem);
    return pem;
  } catch (const Error& error) {
    throw Error(Code::InvalidRequest, fmt::format("cannot use egress.extra_ca_file, {}: {}",
                                                  file.string(), error.what()));
  }
}

class TlsInterceptor final : public Interceptor {
 public:
  TlsInterceptor(Authority authority, std::string extraRoots, SecretLookup lookUp)
      : authority_(std::move(authority)),
        extraRoots_(std::move(extraRoots)),
        lookUp_(std::move(lookUp)) {}

  Task<> serve(Interception interception) override {
    co_await attempt(intercept(interception));
    interception.guest->close();
    interception.upstream->close();
  }

  Task<> installTrust(const link::Agent& agent) const override {
    return link::installTrust(agent, authority_.certificate(), authority_.subjectHash());
  }

 private:
  // Parsing the system's roots is slow, and many servers never need them.
  Task<> loadRoots() {
    const auto turn = co_await loading_.lock();
    if (roots_) co_return;
    roots_ = co_await offload([&] {
      http::TlsContext roots = http::clientContext(fs::path());
      if (!extraRoots_.empty()) http::addTrust(roots, extraRoots_);
      return roots;
    });
  }

  Task<> intercept(const Interception& connection) {
    if (!roots_) co_await loadRoots();
    std::shared_ptr<Stream> guest;
    std::shared_ptr<Stream> server;
    Rejection rejection{.status = 502};
    try {
      const auto guestLimit = http::closeAfter(connection.guest, kHandshakePatience);
      guest = co_await http::acceptTls(connection.guest, authority_.contextFor(connection.host));
    } catch (const Error& error) {
      if (connection.refused) connection.refused(fmt::format("with the guest, {}", error.what()));
      throw;
    }
    try {
      const auto serverLimit = http::closeAfter(connection.upstream, kHandshakePatience);
      server = co_await http::connectTls(connection.upstream, roots_, connection.host);
    } catch (const Error& error) {
      rejection.reason = fmt::format("with {}, {}", connection.host, error.what());
    }
    if (server) co_return co_await relay(connection, guest, server, lookUp_);
    if (connection.refused) connection.refused(rejection.reason);
    connection.upstream->close();
    co_await rejectFirstRequest(connection, guest, rejection);
  }

  Authority authority_;
  const std::string extraRoots_;
  SecretLookup lookUp_;
  http::TlsContext roots_;
  Mutex loading_;
};

}  // namespace

Task<std::shared_ptr<Interceptor>> makeInterceptor(Authority authority, fs::path extraCaFile,
                                                   SecretLookup lookUp) {
  std::string roots;
  if (!extraCaFile.empty()) roots = co_await offload([&] { return readCertificates(extraCaFile); });
  co_return std::make_shared<TlsInterceptor>(std::move(authority), std::move(roots),
                                             std::move(lookUp));
}

}  // namespace sandlot::egress
