#include "http/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/beast/http/status.hpp>

#include "base/text.h"

namespace sandlot::http {
namespace {

// Up to this size, a body is copied so that it leaves in one write with its head.
constexpr size_t kSmallBody = 64 * 1024;

std::string withFields(std::string head, const Headers& headers, Framing framing) {
  for (const auto& [name, value] : headers) {
    const std::string lower = lowerCase(name);
    if (lower == "content-length" || lower == "transfer-encoding") continue;
    head.append(name).append(": ").append(value).append("\r\n");
  }
  if (framing.kind == Framing::Kind::Chunked) head += "Transfer-Encoding: chunked\r\n";
  if (framing.kind == Framing::Kind::Length) {
    head += fmt::format("Content-Length: {}\r\n", framing.length);
  }
  return head += "\r\n";
}

}  // namespace

void checkRequestLine(const RequestHead& head) {
  const auto breaksLine = [](unsigned char letter) { return letter <= ' ' || letter == 0x7F; };
  if (!isToken(head.method) || head.target.empty() ||
      std::ranges::any_of(head.target, breaksLine)) {
    throw Error(Code::InvalidRequest,
                "a request's method or target has a character that HTTP bars");
  }
}

std::string formatHead(const RequestHead& head, Framing framing) {
  checkRequestLine(head);
  return withFields(fmt::format("{} {} HTTP/1.1\r\n", head.method, head.target), head.headers,
                    framing);
}

std::string formatHead(const ResponseHead& head, Framing framing) {
  namespace beast = boost::beast::http;
  const auto known = beast::int_to_status(head.status);
  const std::string_view reason =
      known == beast::status::unknown ? "" : std::string_view(beast::obsolete_reason(known));
  return withFields(fmt::format("HTTP/1.1 {:03} {}\r\n", head.status, reason), head.headers,
                    framing);
}

Task<> Writer::write(std::string_view bytes) {
  using enum Framing::Kind;
  const auto turn = co_await turn_.lock();
  if (framing_.kind == None) bytes = {};
  if (!bytes.empty() && (done_ || (framing_.kind == Length && bytes.size() > framing_.length))) {
    throw Error(Code::Internal, "more was written than the message's body holds");
  }
  std::string first = std::exchange(head_, {});
  if (framing_.kind == Length) framing_.length -= bytes.size();
  if (framing_.kind == Chunked && !bytes.empty()) {
    first.append(fmt::format("{:x}\r\n", bytes.size())).append(bytes).append("\r\n");
    bytes = {};
  } else if (!first.empty() && bytes.size() <= kSmallBody) {
    first += std::exchange(bytes, {});
  }
  if (!first.empty()) co_await stream_.write(first);
  if (!bytes.empty()) co_await stream_.write(bytes);
  if (framing_.kind == None || (framing_.kind == Length && framing_.length == 0)) done_ = true;
}

Task<> Writer::end() {
  co_await write(std::string_view());
  const auto turn = co_await turn_.lock();
  if (done_) co_return;
  if (framing_.kind == Framing::Kind::Length) {
    throw Error(Code::Internal, fmt::format("a body ended {} bytes short", framing_.length));
  }
  if (framing_.kind == Framing::Kind::Chunked) co_await stream_.write("0\r\n\r\n");
  done_ = true;
}

}  // namespace sandlot::http
