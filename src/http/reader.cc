#include "http/reader.h"

#include <fmt/format.h>

#include <boost/beast/http/basic_parser.hpp>

#include "base/text.h"

namespace sandlot::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;
using beast::string_view;

// A chunk's size line with its extensions, or the trailers.
constexpr size_t kMaxChunkFraming = 64 * 1024;
// Of fields, and of names in Connection. Work on a head grows with the product of the two.
constexpr size_t kMaxFields = 512;

template <bool IsRequest>
class BeastReader final : public Reader, beast::http::basic_parser<IsRequest> {
 public:
  BeastReader(Connection& connection, bool withoutBody) : connection_(connection) {
    this->skip(withoutBody);
    this->body_limit(UINT64_MAX);
  }

  Task<std::optional<Head>> readHead(uint32_t limit) override {
    // Beast's own limit applies to each piece that it is given, so it gets the head in one piece.
    for (size_t searched = 0; !hasHead(searched, limit);) {
      searched = connection_.buffered().size();
      if (searched >= limit) throw tooLarge(kWhat + "'s head", limit);
      const bool more = co_await connection_.fill();
      if (more) continue;
      if (searched == 0) co_return std::nullopt;
      throw cutOff();
    }
    this->header_limit(limit);
    if (!parse() || !this->is_header_done()) throw malformed("bad line ending");
    if (headers().list("Connection").size() > kMaxFields) throw tooMany("names in Connection");
    checkTransferEncoding();
    head_.keepAlive = this->keep_alive();
    if (const auto length = this->content_length()) head_.bodyLength = *length;
    if (done()) head_.bodyLength = 0;
    co_return std::move(head_);
  }

  Task<size_t> read(std::span<char> buffer) override {
    room_ = buffer;
    while (!done() && room_.size() == buffer.size() && !buffer.empty()) {
      if (!connection_.buffered().empty() && parse()) continue;
      if (connection_.buffered().size() > kMaxChunkFraming) throw malformed("chunk line too long");
      const bool more = co_await connection_.fill();
      if (more) continue;
      if (!this->need_eof() || connection_.broken()) throw cutOff();
      error_code ignored;
      this->put_eof(ignored);
    }
    co_return buffer.size() - room_.size();
  }

  bool done() const override { return this->is_done(); }

 private:
  static inline const std::string kWhat = IsRequest ? "the request" : "the response";

  static Error malformed(const std::string& reason) {
    return {Code::InvalidRequest, kWhat + " is not valid HTTP/1.1: " + reason};
  }
  static Error tooMany(std::string_view things) {
    return {Code::InvalidRequest, fmt::format("{} has over {} {}", kWhat, kMaxFields, things),
            EMSGSIZE};
  }
  static Error cutOff() { return {Code::InvalidRequest, kWhat + " was cut off", ECONNRESET}; }

  bool hasHead(size_t searched, size_t limit) {
    // Some clients send a line break after a body.
    while (connection_.buffered().starts_with("\r\n")) {
      connection_.consume(2);
      searched = 0;
    }
    const auto bytes = connection_.buffered().substr(0, limit);
    const size_t from = searched < 3 ? 0 : searched - 3;
    return bytes.find("\r\n\r\n", from) != bytes.npos || bytes.find("\n\n", from) != bytes.npos;
  }

  // Beast would take such a body for the next message.
  void checkTransferEncoding() {
    const auto codings = headers().list("Transfer-Encoding");
    if (!codings.empty() && (codings.size() > 1 || !this->chunked())) {
      throw malformed("the only Transfer-Encoding supported is chunked");
    }
  }

  // False if it needs more input.
  bool parse() {
    error_code error;
    const std::string_view bytes = connection_.buffered();
    connection_.consume(this->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error));
    if (error && error != beast::http::error::need_more) throw malformed(error.message());
    return !error;
  }

  Headers& headers() { return IsRequest ? head_.request.headers : head_.response.headers; }

  void on_request_impl(beast::http::verb, string_view method, string_view target, int version,
                       error_code&) override {
    head_.request.method = method;
    head_.request.target = target;
    head_.oldVersion = version < 11;
  }
  void on_response_impl(int status, string_view, int, error_code&) override {
    head_.response.status = status;
  }
  void on_field_impl(beast::http::field, string_view name, string_view value,
                     error_code&) override {
    const bool isTrailer = this->is_header_done();
    if (isTrailer) return;
    if (++fields_ > kMaxFields) throw tooMany("header fields");
    headers().add(name, value);
  }
  size_t on_body_impl(string_view body, error_code&) override {
    const size_t count = body.copy(room_.data(), room_.size());
    room_ = room_.subspan(count);
    return count;
  }
  size_t on_chunk_body_impl(uint64_t, string_view body, error_code& error) override {
    return on_body_impl(body, error);
  }
  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(uint64_t, string_view, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  Connection& connection_;
  Head head_;
  size_t fields_ = 0;
  std::span<char> room_;
};

}  // namespace

std::unique_ptr<Reader> Reader::make(Connection& connection, Kind kind) {
  if (kind == Kind::Request) return std::make_unique<BeastReader<true>>(connection, false);
  return std::make_unique<BeastReader<false>>(connection, kind == Kind::ResponseToHead);
}

Task<std::string> Reader::readAll(size_t limit) {
  std::string body;
  std::vector<char> buffer(done() ? 0 : 16 * 1024);
  while (!done()) {
    const size_t count = co_await read(buffer);
    if (body.size() + count > limit) throw tooLarge("the body", limit);
    body.append(buffer.data(), count);
  }
  co_return body;
}

}  // namespace sandlot::http
