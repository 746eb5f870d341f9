#include "api/gateway/behind_tls.h"

#include "api/gateway/wrapped_exchange.h"

namespace sandlot::api::gateway {
namespace {

class SecuredExchange final : public WrappedExchange {
 public:
  using WrappedExchange::WrappedExchange;

  bool secure() const override { return true; }
};

Task<> serveSecured(const http::Handler& handler, http::Exchange& exchange) {
  SecuredExchange secured(exchange);
  co_await handler(secured);
}

}  // namespace

http::Handler behindTls(http::Handler handler) {
  return [handler = std::move(handler)](http::Exchange& exchange) {
    return serveSecured(handler, exchange);
  };
}

}  // namespace sandlot::api::gateway
