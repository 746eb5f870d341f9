#include "http/url.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/pchars.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <boost/url/url_view.hpp>

#include "base/error.h"
#include "base/text.h"

namespace sandlot::http {
namespace {

namespace urls = boost::urls;

// Escapes what RFC 3986 forbids but clients send, such as "[", "|" and raw UTF-8.
std::string escapeStrays(std::string_view text) {
  const auto isHex = [&](size_t index) {
    return index < text.size() && std::isxdigit(static_cast<unsigned char>(text[index])) != 0;
  };
  std::string escaped;
  for (size_t index = 0; index < text.size(); ++index) {
    const char letter = text[index];
    if (urls::pchars(letter) || letter == '/' || letter == '?' ||
        (letter == '%' && isHex(index + 1) && isHex(index + 2))) {
      escaped += letter;
    } else {
      escaped += "%" + toHex({&letter, 1});
    }
  }
  return escaped;
}

std::string decode(std::string_view text, bool plusIsSpace) {
  urls::encoding_opts options;
  options.space_as_plus = plusIsSpace;
  return urls::pct_string_view(text).decode(options);
}

}  // namespace

Target Target::parse(std::string_view text) {
  if (!text.starts_with('/')) {
    const std::string rest = Url::parse(text).target;
    return parse(rest.starts_with('/') ? rest : "/" + rest);
  }
  const std::string escaped = escapeStrays(text);
  const size_t mark = escaped.find('?');
  Target target;
  target.path = escaped.substr(0, mark);
  for (const auto segment : split(std::string_view(target.path).substr(1), '/')) {
    target.segments.push_back(decode(segment, false));
  }
  if (mark == std::string::npos) return target;
  for (const auto pair : split(std::string_view(escaped).substr(mark + 1), '&')) {
    if (pair.empty()) continue;
    const size_t equals = pair.find('=');
    const auto value = equals == std::string_view::npos ? "" : pair.substr(equals + 1);
    target.query.emplace_back(decode(pair.substr(0, equals), true), decode(value, true));
  }
  return target;
}

std::optional<std::string_view> Target::parameter(std::string_view name) const {
  for (const auto& [key, value] : query) {
    if (key == name) return value;
  }
  return std::nullopt;
}

std::string percentEncode(std::string_view text) {
  return urls::encode(text, urls::unreserved_chars);
}

std::optional<std::string> percentDecode(std::string_view text) {
  if (urls::make_pct_string_view(text).has_error()) return std::nullopt;
  return decode(text, false);
}

Endpoint Endpoint::parse(std::string_view text) {
  const auto authority = urls::parse_authority(text);
  const auto port = authority ? parseNumber<uint16_t>(authority->port()) : std::nullopt;
  if (!port || authority->has_userinfo() || authority->encoded_host().empty()) {
    throw Error(Code::InvalidRequest,
                quote(text) + " is not a host and a port, such as 127.0.0.1:8080 or [::1]:8080");
  }
  return {authority->host_address(), *port};
}

std::string Endpoint::text() const {
  if (host.find(':') != std::string::npos) return fmt::format("[{}]:{}", host, port);
  return fmt::format("{}:{}", host, port);
}

bool Endpoint::isLoopback() const {
  in_addr four{};
  if (inet_pton(AF_INET, host.c_str(), &four) == 1) return ntohl(four.s_addr) >> 24 == 127;
  in6_addr six{};
  if (inet_pton(AF_INET6, host.c_str(), &six) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&six) || (IN6_IS_ADDR_V4MAPPED(&six) && six.s6_addr[12] == 127);
  }
  return lowerCase(host) == "localhost";
}

Url Url::parse(std::string_view text) {
  const auto parsed = urls::parse_uri(text);
  const auto scheme = parsed ? parsed->scheme_id() : urls::scheme::none;
  Url url;
  url.secure = scheme == urls::scheme::https;
  std::optional<uint16_t> port = url.secure ? 443 : 80;
  if (parsed && parsed->has_port()) port = parseNumber<uint16_t>(parsed->port());
  if ((!url.secure && scheme != urls::scheme::http) || !port || parsed->encoded_host().empty()) {
    throw Error(Code::InvalidRequest, quote(text) + " is not a URL such as http://127.0.0.1:8080");
  }
  url.endpoint = {parsed->host_address(), *port};
  url.authority = std::string_view(parsed->encoded_host_and_port());
  url.target = std::string_view(parsed->encoded_target());
  return url;
}

}  // namespace sandlot::http
