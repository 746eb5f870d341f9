#pragma once

#include "http/reader.h"
#include "http/server.h"
#include "http/writer.h"

namespace sandlot::http {

// A client's connection to the server.
struct Accepted {
  Accepted(Fd descriptor, Endpoint from)
      : socket(std::make_shared<FdStream>(std::move(descriptor))), peer(std::move(from)) {}

  // Closes it at once, and tells those who wait for a hang-up.
  void cut();
  bool hungUp() const;
  std::shared_ptr<void> onHangUp(std::function<void()> action);

  std::shared_ptr<FdStream> socket;
  std::shared_ptr<Connection> connection;  // Over the socket, or over TLS.
  Endpoint peer;
  bool busy = false;         // It has a request.
  bool lastRequest = false;  // No other may follow.

 private:
  void announceHangUp();

  std::shared_ptr<void> watch_;
  std::vector<std::weak_ptr<std::function<void()>>> listeners_;
};

class ServerExchange final : public Exchange {
 public:
  ServerExchange(Accepted& client, const ServerOptions& options);

  Task<> readHead();
  // Has the request answered. True if another may follow on the connection.
  Task<bool> serve(const Handler& handler);
  // In place of that, if its head could not be read.
  Task<> refuseHead(const Error& error);

  const RequestHead& request() const override { return head_.request; }
  const Target& target() const override { return target_; }
  const Endpoint& peer() const override { return client_.peer; }
  bool secure() const override { return options_.tls.has_value(); }

  Task<size_t> read(std::span<char> buffer) override;
  Task<std::string> readBody(size_t limit) override;
  std::optional<uint64_t> bodyLength() const override { return head_.bodyLength; }

  Headers& responseHeaders() override { return response_.headers; }
  Task<> respond(int status, std::string_view contentType, std::string_view body) override;
  Task<> begin(int status, std::optional<uint64_t> length) override;
  Task<> write(std::string_view bytes) override;
  Task<> end() override;
  int status() const override { return response_.status; }
  void abort() override;

  bool hungUp() const override { return client_.hungUp(); }
  std::shared_ptr<void> onHangUp(std::function<void()> action) override {
    return client_.onHangUp(std::move(action));
  }

  Task<std::shared_ptr<Stream>> switchProtocols() override;
  std::shared_ptr<Stream> takeOver() override;

 private:
  Task<> run(const Handler& handler);
  Task<> refuse(int status, const Error& error);
  Task<> inviteBody();
  Task<> discardBody();
  void claimResponse(int status);
  void prepareResponse(int status, std::optional<uint64_t> length);
  Writer& writer();

  Accepted& client_;
  const ServerOptions& options_;
  std::unique_ptr<Reader> reader_;
  Reader::Head head_;
  Target target_;
  bool awaitsInvitation_ = false;  // It sent "Expect: 100-continue".
  ResponseHead response_;
  std::optional<Writer> writer_;
};

}  // namespace sandlot::http
