#pragma once

#include <string>
#include <string_view>

// Chrome's DevTools Protocol names its own WebSockets, which a client must reach by the proxy.
namespace sandlot::api::proxy {

// Whether the answer at that request target has debugger URLs.
bool listsDebuggerUrls(std::string_view target);

// Points them at `base`, a host and a path such as "example.com:8090/v1/sessions/ID/proxy". A body
// that is not JSON is left as it is.
std::string rewriteDebuggerUrls(const std::string& body, bool secure, std::string_view base);

}  // namespace sandlot::api::proxy
