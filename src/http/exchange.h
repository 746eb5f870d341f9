#pragma once

#include <functional>
#include <memory>

#include "base/stream.h"
#include "http/message.h"
#include "http/url.h"

namespace sandlot::http {

class Holding;

// One request and its response, as a handler sees them. It lives until the handler returns. One
// task may read while another writes. Reads and writes throw once the connection has broken.
class Exchange {
 public:
  virtual const RequestHead& request() const = 0;
  virtual const Target& target() const = 0;
  virtual const Endpoint& peer() const = 0;
  virtual bool secure() const = 0;
  const std::string& method() const { return request().method; }
  // Empty when absent.
  std::string_view header(std::string_view name) const { return request().headers.get(name); }

  // The request's body. The first read answers "Expect: 100-continue". Returns 0 at the end; a body
  // that is cut off or badly framed throws Code::InvalidRequest.
  virtual Task<size_t> read(std::span<char> buffer) = 0;
  // All of it. See isTooLarge().
  virtual Task<std::string> readBody(size_t limit) = 0;
  // Empty if it is chunked.
  virtual std::optional<uint64_t> bodyLength() const = 0;

  // Set these before responding. The server writes Content-Length and Transfer-Encoding itself, and
  // leaves the body out of an answer to HEAD.
  virtual Headers& responseHeaders() = 0;
  // A whole response. An empty type sets no Content-Type.
  virtual Task<> respond(int status, std::string_view contentType = {},
                         std::string_view body = {}) = 0;
  // Sends the head of a streamed response, which is chunked unless its length is given.
  virtual Task<> begin(int status, std::optional<uint64_t> length = std::nullopt) = 0;
  // Returns once the connection has taken the bytes. Several tasks may write.
  virtual Task<> write(std::string_view bytes) = 0;
  // Returning from the handler does this too; throwing from it aborts.
  virtual Task<> end() = 0;
  // The response's status, or 0 before it has begun.
  virtual int status() const = 0;
  // Cuts the connection, so that the client cannot take the response for complete.
  virtual void abort() = 0;

  // Whether the client has closed its side, or the connection was cut.
  virtual bool hungUp() const = 0;
  // Calls `action` from the loop as soon as that is so, unless the result has been destroyed.
  [[nodiscard]] virtual std::shared_ptr<void> onHangUp(std::function<void()> action) = 0;

  // Answers 101 with the response headers and gives the connection's bytes. It is closed when the
  // handler returns.
  virtual Task<std::shared_ptr<Stream>> switchProtocols() = 0;
  // The same, for a caller that writes the answer itself.
  virtual std::shared_ptr<Stream> takeOver() = 0;

  // Counts what the handler keeps in memory for this request. See http/budget.h.
  const std::shared_ptr<Holding>& holding();

 protected:
  ~Exchange() = default;

 private:
  std::shared_ptr<Holding> holding_;
};

}  // namespace sandlot::http
