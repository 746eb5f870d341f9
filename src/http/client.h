#pragma once

#include <functional>
#include <memory>

#include "base/files.h"
#include "base/stream.h"
#include "http/message.h"
#include "http/url.h"

namespace sandlot::http {

struct Response : ResponseHead {
  std::string body;
};

// One request under way. One task may write its body while another reads the response. Destroying
// it frees the connection for the next request if both are complete, and otherwise closes it.
class Call {
 public:
  virtual ~Call() = default;

  virtual Task<> write(std::string_view bytes) = 0;
  // Ends the request's body.
  virtual Task<> end() = 0;

  // Closes the connection's sending side, which a server takes for a hang-up.
  virtual void hangUp() = 0;

  // The listener hears the status of each interim response that response() skips.
  virtual void onInterim(std::function<void(int)> listener) = 0;
  // Skips interim responses other than 101.
  virtual Task<ResponseHead> response() = 0;
  // The response's body. Returns 0 at the end, and throws if it is cut off.
  virtual Task<size_t> read(std::span<char> buffer) = 0;
  virtual Task<std::string> readBody(size_t limit) = 0;
  // The connection's bytes, after a 101.
  virtual std::shared_ptr<Stream> takeOver() = 0;
  // Waiting reads and writes throw.
  virtual void abort() = 0;
};

// An HTTP/1.1 client for one server. It keeps connections for later requests, and sets no time
// limits. It writes Content-Length and Transfer-Encoding itself, and Host unless a request has one.
class Client {
 public:
  using Dialer = std::function<Task<std::shared_ptr<Stream>>()>;

  // Over TCP. For https it trusts the certificates in the given file, or else the system's.
  explicit Client(const Url& origin, fs::path trusted = {});
  // Over whatever streams the dialer opens.
  Client(Dialer dialer, std::string host, size_t keptConnections = 16);

  // A whole request and its whole response. If a kept connection turns out to be closed, a request
  // that is safe to repeat, by its method or its Idempotency-Key, goes over a new one.
  Task<Response> fetch(RequestHead request, std::string body = {}, size_t limit = 64 << 20);
  // Sends a request's head. Its body is chunked if it has no length.
  Task<std::unique_ptr<Call>> start(RequestHead request, std::optional<uint64_t> bodyLength = 0);

  // A new connection, for another protocol.
  Task<std::shared_ptr<Stream>> dial();
  const std::string& host() const { return host_; }

  struct Pool;

 private:
  Dialer dialer_;
  std::string host_;
  std::shared_ptr<Pool> pool_;
};

}  // namespace sandlot::http
