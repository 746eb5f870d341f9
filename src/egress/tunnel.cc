#include "egress/tunnel.h"

#include <fmt/format.h>

#include <array>

#include "base/crypto.h"
#include "base/text.h"
#include "egress/wire_reader.h"

namespace sandlot::egress {
namespace {

constexpr size_t kMaxHeadSize = 16 << 10;

// RFC 1928 and 1929.
constexpr char kSocksVersion = 5;
constexpr char kLoginVersion = 1;
constexpr char kNoLogin = 0;
constexpr char kPasswordLogin = 2;
constexpr char kConnect = 1;
constexpr char kIpv4 = 1;
constexpr char kDomain = 3;
constexpr char kIpv6 = 4;
constexpr size_t kMaxCredential = 255;
constexpr std::array<std::string_view, 7> kSocksFailures{"",
                                                         "it failed",
                                                         "its rules forbid that",
                                                         "the network is unreachable",
                                                         "the host is unreachable",
                                                         "the connection was refused",
                                                         "the time ran out"};

[[noreturn]] void throwRefusal(std::string_view reason) {
  throw Error(Code::ServiceUnavailable, fmt::format("the proxy did not connect: {}", reason));
}

Task<std::string> exchange(Stream& stream, std::string request, size_t answerSize) {
  co_await stream.write(request);
  co_return co_await readExactly(stream, answerSize);
}

std::string counted(const std::string& credential) {
  if (credential.size() > kMaxCredential) throwRefusal("a credential is over 255 bytes long");
  return static_cast<char>(credential.size()) + credential;
}

Task<> logInToSocks(Stream& stream, const UpstreamProxy& proxy) {
  const bool hasLogin = !proxy.username.empty();
  std::string greeting{kSocksVersion, 1, kNoLogin};
  if (hasLogin) greeting = {kSocksVersion, 2, kNoLogin, kPasswordLogin};
  const std::string choice = co_await exchange(stream, greeting, 2);
  if (choice[0] != kSocksVersion) throwRefusal("it does not speak SOCKS5");
  if (choice[1] == kNoLogin) co_return;
  if (choice[1] != kPasswordLogin || !hasLogin) throwRefusal("it wants another kind of login");
  const std::string login = kLoginVersion + counted(proxy.username) + counted(proxy.password);
  const std::string verdict = co_await exchange(stream, login, 2);
  if (verdict[1] != 0) throwRefusal("it rejected the user name or the password");
}

Task<> tunnelBySocks(Stream& stream, const UpstreamProxy& proxy, Peer target) {
  co_await logInToSocks(stream, proxy);
  std::string request{kSocksVersion, kConnect, 0, target.address.isV4() ? kIpv4 : kIpv6};
  request.append(target.address.bytes()).append(twoBytes(target.port));
  // With the first byte of the bound address, which for a name is its length.
  const std::string reply = co_await exchange(stream, request, 5);
  if (const uint8_t status = reply[1]; status != 0) {
    throwRefusal(kSocksFailures.at(status < kSocksFailures.size() ? status : 1));
  }
  size_t rest = reply[3] == kIpv4 ? 3 : 15;
  if (reply[3] == kDomain) rest = static_cast<uint8_t>(reply[4]);
  co_await readExactly(stream, rest + sizeof target.port);
}

Task<> tunnelByHttp(Stream& stream, const UpstreamProxy& proxy, Peer target) {
  std::string request = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n",
                                    HostAndPort{target.address.text(), target.port}.text());
  if (!proxy.username.empty()) {
    request += fmt::format("Proxy-Authorization: Basic {}\r\n",
                           toBase64(proxy.username + ":" + proxy.password));
  }
  request += "\r\n";
  co_await stream.write(request);
  // A byte at a time, because what follows the head is the server's.
  std::string head;
  while (!head.ends_with("\r\n\r\n") && !head.ends_with("\n\n")) {
    if (head.size() == kMaxHeadSize) throwRefusal("its answer is too long");
    const std::string byte = co_await readExactly(stream, 1);
    head += byte;
  }
  const auto words = split(trim(split(head, '\n').front()), ' ');
  const auto status = words.size() > 1 ? parseNumber<unsigned>(words[1]) : std::nullopt;
  if (!head.starts_with("HTTP/1.") || !status) throwRefusal("it does not speak HTTP");
  if (*status / 100 != 2) throwRefusal(fmt::format("it answered {}", *status));
}

}  // namespace

Task<> openTunnel(Stream& stream, const UpstreamProxy& proxy, Peer target) {
  return proxy.kind == UpstreamProxy::Kind::Http ? tunnelByHttp(stream, proxy, target)
                                                 : tunnelBySocks(stream, proxy, target);
}

}  // namespace sandlot::egress
