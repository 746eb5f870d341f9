#pragma once

#include "api/gateway/wrapped_exchange.h"

namespace sandlot::api::gateway {

inline constexpr size_t kMaxKeptBodyBytes = 256 * 1024;

// Keeps what has been read of a small body, so that the request can be tried elsewhere.
class RepeatableExchange final : public WrappedExchange {
 public:
  explicit RepeatableExchange(http::Exchange& inner)
      : WrappedExchange(inner), request_(inner.request()) {}

  const http::RequestHead& request() const override { return request_; }
  // For every try.
  void setHeader(std::string_view name, std::string_view value) {
    request_.headers.set(name, value);
  }

  Task<size_t> read(std::span<char> buffer) override;
  Task<std::string> readBody(size_t limit) override;

  // Takes back the reads and the response's headers. False if too much has been read for that.
  bool rewind();

 private:
  http::RequestHead request_;
  std::string kept_;
  size_t position_ = 0;
  bool isWhole_ = true;
};

}  // namespace sandlot::api::gateway
