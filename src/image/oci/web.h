#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "image/oci/source.h"

namespace sandlot::image {

struct WebRequest {
  std::string url;
  std::vector<std::string> headers;  // "Name: value".
  std::string authorization;         // Goes only to the scheme, host and port of `url`.
  // Gets the body of a success, piece by piece, with its status.
  std::function<void(long status, std::string_view bytes)> take;
};

struct WebResponse {
  long status = 0;
  std::multimap<std::string, std::string> headers;  // Names are in lower case.
  std::string complaint;                            // The start of a failure's body.
  std::string host;                                 // That gave this answer.
  bool fromOrigin = true;                           // And not from where a redirect led.

  std::string header(const std::string& name) const;
};

// GET over libcurl, for addresses that a tenant chose. It blocks, and keeps its connections.
class WebClient {
 public:
  WebClient(std::vector<std::string> plainHttp, AddressCheck mayDial, std::stop_token stop);

  // Follows redirects. A failure that may pass throws Code::ServiceUnavailable.
  WebResponse get(const WebRequest& request);

  bool speaksPlainHttp(std::string_view host) const;

 private:
  struct Transfer;
  WebResponse getOnce(const WebRequest& request, const std::string& url, const std::string& host,
                      bool fromOrigin);

  std::vector<std::string> plainHttp_;
  AddressCheck mayDial_;
  std::stop_token stop_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

std::string percentEncoded(std::string_view text);

}  // namespace sandlot::image
