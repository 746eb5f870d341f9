#pragma once

#include "http/exchange.h"

namespace sandlot::api::mcp {

// Takes the body of a successful response, piece by piece.
using Sink = std::function<void(std::string_view)>;

// A request that this process makes to one of its own handlers, on behalf of a client.
class InnerExchange final : public http::Exchange {
 public:
  // The body must outlive it.
  InnerExchange(const http::Exchange& outer, http::RequestHead request, std::string_view body,
                Sink sink);

  // The start of the response's body, unless it was a success.
  const std::string& refusal() const { return refusal_; }

  const http::RequestHead& request() const override { return request_; }
  const http::Target& target() const override { return target_; }
  const http::Endpoint& peer() const override { return outer_.peer(); }
  bool secure() const override { return outer_.secure(); }

  Task<size_t> read(std::span<char> buffer) override;
  Task<std::string> readBody(size_t limit) override;
  std::optional<uint64_t> bodyLength() const override { return length_; }

  http::Headers& responseHeaders() override { return responseHeaders_; }
  Task<> respond(int status, std::string_view contentType, std::string_view body) override;
  Task<> begin(int status, std::optional<uint64_t> length) override;
  Task<> write(std::string_view bytes) override;
  Task<> end() override { co_return; }
  int status() const override { return status_; }
  void abort() override;

  bool hungUp() const override { return aborted_; }
  std::shared_ptr<void> onHangUp(std::function<void()> action) override;

  Task<std::shared_ptr<Stream>> switchProtocols() override { co_return takeOver(); }
  std::shared_ptr<Stream> takeOver() override;

 private:
  void requireOpen() const;

  const http::Exchange& outer_;
  http::RequestHead request_;
  http::Target target_;
  std::string_view unread_;
  uint64_t length_;
  Sink sink_;
  http::Headers responseHeaders_;
  int status_ = 0;
  std::string refusal_;
  bool aborted_ = false;
  std::vector<std::weak_ptr<std::function<void()>>> listeners_;
};

}  // namespace sandlot::api::mcp
