#include "egress/opening.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.h"
#include "egress/wire_reader.h"

namespace sandlot::egress {
namespace {

using Kind = Opening::Kind;

constexpr std::string_view kHandshakeRecord = "\x16\x03";
// Some servers skip the other two, which would hide a ClientHello that follows them.
constexpr std::array<std::string_view, 3> kRecords{kHandshakeRecord, "\x14\x03", "\x15\x03"};
constexpr uint32_t kClientHello = 1;
constexpr uint32_t kServerNameExtension = 0;
constexpr size_t kVersionAndRandomSize = 34;
constexpr size_t kMaxNameSize = 255;
constexpr auto kNowhere = std::string_view::npos;
constexpr std::array<std::string_view, 9> kMethods{"GET /",     "HEAD /",  "POST /",
                                                   "PUT /",     "PATCH /", "DELETE /",
                                                   "OPTIONS /", "TRACE /", "GET http"};

bool mayBegin(std::string_view bytes, std::string_view beginning) {
  return bytes.starts_with(beginning) || beginning.starts_with(bytes);
}

Opening named(Kind kind, std::string_view name) {
  const bool printable =
      std::ranges::all_of(name, [](char letter) { return letter > ' ' && letter <= '~'; });
  if (!printable || name.size() > kMaxNameSize) return {Kind::Malformed};
  return {kind, std::string(name)};
}

// A second name would let this parser and the server's disagree.
std::optional<std::string_view> onlyServerName(std::string_view extension) {
  WireReader outer(extension);
  WireReader list(outer.counted(2));
  const uint32_t type = list.number(1);
  const std::string_view name = list.counted(2);
  if (type != 0 || name.empty() || list.left() != 0 || outer.left() != 0) return std::nullopt;
  return name;
}

Opening parseClientHello(std::string_view body) {
  WireReader hello(body);
  hello.take(kVersionAndRandomSize);
  hello.counted(1);  // The session id.
  hello.counted(2);  // The cipher suites.
  hello.counted(1);  // The compression methods.
  WireReader extensions(hello.left() == 0 ? std::string_view() : hello.counted(2));
  std::optional<std::string_view> name;
  while (extensions.left() > 0) {
    const uint32_t type = extensions.number(2);
    const std::string_view content = extensions.counted(2);
    if (type != kServerNameExtension) continue;
    if (name) return {Kind::Malformed};
    name = onlyServerName(content);
    if (!name) return {Kind::Malformed};
  }
  if (hello.failed() || hello.left() != 0 || extensions.failed()) return {Kind::Malformed};
  return named(Kind::Tls, name.value_or(""));
}

// A ClientHello may be spread over many records.
Opening parseTls(std::string_view bytes) {
  std::string handshake;
  for (WireReader records(bytes);;) {
    const std::string_view type = records.take(kHandshakeRecord.size());
    records.take(1);  // The minor version.
    const std::string_view fragment = records.counted(2);
    if (records.failed()) return {Kind::Incomplete};
    if (type != kHandshakeRecord || fragment.empty()) return {Kind::Malformed};
    WireReader message(handshake.append(fragment));
    if (message.number(1) != kClientHello) return {Kind::Malformed};
    const std::string_view body = message.counted(3);
    if (!message.failed()) return parseClientHello(body);
  }
}

Opening namedByAuthority(std::string_view authority) {
  const size_t colon = authority.rfind(':');
  if (colon != kNowhere && !authority.ends_with(']')) authority = authority.substr(0, colon);
  if (authority.starts_with('[') && authority.ends_with(']')) {
    authority = authority.substr(1, authority.size() - 2);
  }
  return named(Kind::Http, authority);
}

std::optional<std::string_view> takeLine(std::string_view& bytes) {
  const size_t end = bytes.find('\n');
  if (end == kNowhere) return std::nullopt;
  const std::string_view line = bytes.substr(0, end);
  bytes.remove_prefix(end + 1);
  return line.substr(0, line.ends_with('\r') ? end - 1 : end);
}

// Whether a lenient server may see a request in this line that parseHttp() would not.
bool isOddRequest(std::string_view line) {
  if (line == "PRI * HTTP/2.0" || lowerCase(line).find("http/") == kNowhere) return false;
  return line.find(" HTTP/1.") == kNowhere || line.find_first_of("\t\v\f\r") != kNowhere;
}

Opening parseHttp(std::string_view bytes, bool onWebPort) {
  // Servers skip empty lines before a request.
  const std::string_view blanks = onWebPort ? "\r\n \t" : "\r\n";
  bytes.remove_prefix(std::min(bytes.find_first_not_of(blanks), bytes.size()));
  const auto request = takeLine(bytes);
  if (!request) {
    if (onWebPort) return {Kind::Incomplete};
    if (bytes.empty()) return {Kind::Other};
    // Other protocols may wait for an answer without ending a line.
    const auto fits = [&](std::string_view method) { return mayBegin(bytes, method); };
    return {std::ranges::any_of(kMethods, fits) ? Kind::Incomplete : Kind::Other};
  }
  if (onWebPort && isOddRequest(*request)) return {Kind::Malformed};
  const size_t version = request->rfind(" HTTP/1.");
  if (version == kNowhere) return {Kind::Other};
  // Servers prefer the host of a whole URL to the header.
  const std::string_view target = trim(request->substr(0, version).substr(request->find(' ')));
  if (const size_t scheme = target.find("://"); scheme != kNowhere && !target.starts_with('/')) {
    std::string_view authority = target.substr(scheme + 3);
    authority = authority.substr(0, authority.find_first_of("/?#"));
    return namedByAuthority(authority.substr(authority.rfind('@') + 1));
  }
  while (const auto line = takeLine(bytes)) {
    if (line->empty()) return {Kind::Http};
    constexpr std::string_view kHost = "host:";
    if (lowerCase(line->substr(0, kHost.size())) == kHost) {
      return namedByAuthority(trim(line->substr(kHost.size())));
    }
  }
  return {Kind::Incomplete};
}

}  // namespace

Opening parseOpening(std::string_view bytes, bool onWebPort) {
  const std::string_view first = bytes.substr(0, kMaxOpeningSize);
  const bool isTls =
      std::ranges::any_of(kRecords, [&](std::string_view type) { return mayBegin(first, type); });
  Opening opening = isTls ? parseTls(first) : parseHttp(first, onWebPort);
  if (opening.kind == Kind::Incomplete && first.size() == kMaxOpeningSize) return {Kind::Malformed};
  return opening;
}

}  // namespace sandlot::egress
