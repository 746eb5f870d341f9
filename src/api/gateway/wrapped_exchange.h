#pragma once

#include "http/exchange.h"

namespace sandlot::api::gateway {

// Passes everything on to another exchange. Those that derive from it change a part.
class WrappedExchange : public http::Exchange {
 public:
  explicit WrappedExchange(http::Exchange& inner) : inner_(inner) {}
  WrappedExchange(const WrappedExchange&) = delete;
  WrappedExchange& operator=(const WrappedExchange&) = delete;

  const http::RequestHead& request() const override { return inner_.request(); }
  const http::Target& target() const override { return inner_.target(); }
  const http::Endpoint& peer() const override { return inner_.peer(); }
  bool secure() const override { return inner_.secure(); }

  Task<size_t> read(std::span<char> buffer) override { return inner_.read(buffer); }
  Task<std::string> readBody(size_t limit) override { return inner_.readBody(limit); }
  std::optional<uint64_t> bodyLength() const override { return inner_.bodyLength(); }

  http::Headers& responseHeaders() override { return inner_.responseHeaders(); }
  Task<> respond(int status, std::string_view contentType, std::string_view body) override {
    return inner_.respond(status, contentType, body);
  }
  Task<> begin(int status, std::optional<uint64_t> length) override {
    return inner_.begin(status, length);
  }
  Task<> write(std::string_view bytes) override { return inner_.write(bytes); }
  Task<> end() override { return inner_.end(); }
  int status() const override { return inner_.status(); }
  void abort() override { inner_.abort(); }

  bool hungUp() const override { return inner_.hungUp(); }
  std::shared_ptr<void> onHangUp(std::function<void()> action) override {
    return inner_.onHangUp(std::move(action));
  }

  Task<std::shared_ptr<Stream>> switchProtocols() override { return inner_.switchProtocols(); }
  std::shared_ptr<Stream> takeOver() override { return inner_.takeOver(); }

 protected:
  ~WrappedExchange() = default;

 private:
  http::Exchange& inner_;
};

}  // namespace sandlot::api::gateway
