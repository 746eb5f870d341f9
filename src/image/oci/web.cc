#include "image/oci/web.h"

#include <curl/curl.h>
#include <fmt/format.h>
#include <netdb.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "image/layers/tar_file.h"

namespace sandlot::image {
namespace {

constexpr unsigned kMaxRedirects = 10;
constexpr size_t kMaxComplaint = 4096;
constexpr size_t kMaxHeaders = 500;
constexpr long kConnectSeconds = 20;
constexpr long kSlowestBytesPerSecond = 1024;
constexpr long kSlowSeconds = 60;

using Url = std::unique_ptr<CURLU, void (*)(CURLU*)>;

// Relative to what `url` holds already.
void moveTo(const Url& url, const std::string& target) {
  if (curl_url_set(url.get(), CURLUPART_URL, target.c_str(), 0) == CURLUE_OK) return;
  throw Error(Code::InvalidRequest, "the registry named an address that is not a valid URL");
}

std::string partOf(const Url& url, CURLUPart which) {
  char* text = nullptr;
  curl_url_get(url.get(), which, &text, 0);
  const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
  return text != nullptr ? text : "";
}

std::string hostOf(const Url& url) {
  const std::string port = partOf(url, CURLUPART_PORT);
  return lowerCase(partOf(url, CURLUPART_HOST)) + (port.empty() ? "" : ":" + port);
}

void* newHandle() {
  [[maybe_unused]] static const CURLcode initialized = curl_global_init(CURL_GLOBAL_DEFAULT);
  return curl_easy_init();
}

[[noreturn]] void fail(CURLcode code, const std::string& host, const char* detail) {
  const std::string message = fmt::format("cannot fetch from {}: {}", host,
                                          validUtf8(*detail ? detail : curl_easy_strerror(code)));
  if (code == CURLE_PEER_FAILED_VERIFICATION) {
    throw Error(Code::FailedPrecondition, message + "; the server must trust its authority");
  }
  if (code == CURLE_SSL_CONNECT_ERROR && message.find("wrong version") != std::string::npos) {
    throw Error(Code::FailedPrecondition,
                message + "; a registry without TLS must be in the server's images.plain_http");
  }
  throw Error(Code::ServiceUnavailable, message);
}

}  // namespace

// What libcurl's callbacks share. No exception may pass through libcurl.
struct WebClient::Transfer {
  const WebClient& client;
  const WebRequest& request;
  WebResponse response;
  std::string refusedAddress;
  bool dialled = false;
  std::exception_ptr failure;

  // The check is of the very address that is connected to, so a name cannot change in between.
  static curl_socket_t open(Transfer* self, curlsocktype, curl_sockaddr* peer) {
    std::array<char, NI_MAXHOST> address{};
    std::array<char, NI_MAXSERV> port{};
    if (getnameinfo(&peer->addr, peer->addrlen, address.data(), address.size(), port.data(),
                    port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
      return CURL_SOCKET_BAD;
    }
    try {
      if (self->client.mayDial_(address.data(), parseNumber<uint16_t>(port.data()).value())) {
        self->dialled = true;
        return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
      }
      self->refusedAddress = address.data();
    } catch (...) {
      self->failure = std::current_exception();
    }
    return CURL_SOCKET_BAD;
  }

  static size_t takeHeader(char* bytes, size_t, size_t size, Transfer* self) {
    const std::string_view line(bytes, size);
    if (line.starts_with("HTTP/")) {
      curl_easy_getinfo(self->client.handle_.get(), CURLINFO_RESPONSE_CODE, &self->response.status);
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      self->response.headers.emplace(lowerCase(line.substr(0, colon)),
                                     trim(line.substr(colon + 1)));
    }
    return self->response.headers.size() > kMaxHeaders ? 0 : size;
  }

  static size_t takeBody(char* bytes, size_t, size_t size, Transfer* self) {
    if (self->response.status / 100 != 2) {
      self->response.complaint.append(bytes, size);
      return self->response.complaint.size() > kMaxComplaint ? 0 : size;
    }
    try {
      self->request.take(self->response.status, {bytes, size});
      return size;
    } catch (...) {
      self->failure = std::current_exception();
      return 0;
    }
  }

  static int isStopped(Transfer* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return self->client.stop_.stop_requested() ? 1 : 0;
  }

  void attachTo(CURL* handle) {
    curl_easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, open);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, takeHeader);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, takeBody);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, isStopped);
    for (const CURLoption option :
         {CURLOPT_OPENSOCKETDATA, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA}) {
      curl_easy_setopt(handle, option, this);
    }
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  }
};

std::string WebResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

WebClient::WebClient(std::vector<std::string> plainHttp, AddressCheck mayDial, std::stop_token stop)
    : plainHttp_(std::move(plainHttp)),
      mayDial_(std::move(mayDial)),
      stop_(std::move(stop)),
      handle_(newHandle(), curl_easy_cleanup) {}

bool WebClient::speaksPlainHttp(std::string_view host) const {
  const std::string_view name = host.substr(0, host.rfind(':'));
  return std::ranges::any_of(plainHttp_, [&](const std::string& listed) {
    return lowerCase(listed) == host || lowerCase(listed) == name;
  });
}

WebResponse WebClient::get(const WebRequest& request) {
  const Url url(curl_url(), curl_url_cleanup);
  moveTo(url, request.url);
  const std::string origin = partOf(url, CURLUPART_SCHEME) + hostOf(url);
  for (unsigned hop = 0; hop <= kMaxRedirects; ++hop) {
    const std::string scheme = partOf(url, CURLUPART_SCHEME);
    const std::string host = hostOf(url);
    if (scheme != "https" && (scheme != "http" || !speaksPlainHttp(host))) {
      throw Error(Code::Forbidden,
                  fmt::format("the registry points to {}, which is neither HTTPS nor in the "
                              "server's images.plain_http",
                              quote(scheme + "://" + host)));
    }
    WebResponse response =
        getOnce(request, partOf(url, CURLUPART_URL), host, scheme + host == origin);
    if (response.status / 100 != 3 || response.header("location").empty()) return response;
    moveTo(url, response.header("location"));
  }
  throw Error(Code::InvalidRequest,
              fmt::format("the registry redirects more than {} times", kMaxRedirects));
}

WebResponse WebClient::getOnce(const WebRequest& request, const std::string& url,
                               const std::string& host, bool fromOrigin) {
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, curl_slist_free_all);
  const auto addHeader = [&](const std::string& line) {
    headers.reset(curl_slist_append(headers.release(), line.c_str()));
  };
  std::ranges::for_each(request.headers, addHeader);
  if (fromOrigin && !request.authorization.empty()) {
    addHeader("Authorization: " + request.authorization);
  }

  CURL* handle = handle_.get();
  std::array<char, CURL_ERROR_SIZE> detail{};
  Transfer transfer{*this, request, {.host = host, .fromOrigin = fromOrigin}};
  transfer.attachTo(handle);
  curl_easy_setopt(handle, CURLOPT_URL, url.c_str());
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "sandlot");
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  // A proxy from the environment would dial addresses that the check never sees.
  curl_easy_setopt(handle, CURLOPT_PROXY, "");
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, kSlowestBytesPerSecond);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, kSlowSeconds);
  if (const char* file = getenv("SSL_CERT_FILE")) curl_easy_setopt(handle, CURLOPT_CAINFO, file);
  const CURLcode code = curl_easy_perform(handle);
  curl_easy_reset(handle);

  throwIfStopped(stop_);
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (code == CURLE_OK || !transfer.response.complaint.empty()) return std::move(transfer.response);
  if (!transfer.dialled && !transfer.refusedAddress.empty()) {
    throw Error(Code::Forbidden,
                fmt::format("{} is at {}, a private address; the operator can open its range in "
                            "the server's allow_private",
                            host, transfer.refusedAddress));
  }
  fail(code, host, detail.data());
}

std::string percentEncoded(std::string_view text) {
  if (text.empty()) return "";
  const std::unique_ptr<char, void (*)(void*)> encoded(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return encoded.get();
}

}  // namespace sandlot::image
