#include "api/proxy/relaying.h"

#include <fmt/format.h>

#include "api/proxy/splice.h"
#include "base/text.h"

namespace sandlot::api::proxy {

bool asksForUpgrade(const http::Exchange& exchange) {
  const http::Headers& headers = exchange.request().headers;
  // After an upgrade to h2c, later requests would reach the guest unseen, with their tokens.
  return headers.lists("Connection", "upgrade") && headers.find("Upgrade") &&
         !headers.lists("Upgrade", "h2c") && exchange.bodyLength() == 0;
}

void keepEndToEnd(http::Headers& headers, bool upgrading) {
  const std::string protocols = fmt::to_string(fmt::join(headers.list("Upgrade"), ", "));
  headers.removeHopByHop();
  if (!upgrading) return;
  headers.add("Connection", "Upgrade");
  headers.add("Upgrade", protocols);
}

std::optional<uint64_t> adoptHead(http::Exchange& exchange, http::ResponseHead head) {
  const auto length = parseNumber<uint64_t>(head.headers.get("Content-Length"));
  keepEndToEnd(head.headers, head.status == 101);
  http::Headers& to = exchange.responseHeaders();
  for (const auto& [name, value] : head.headers) to.remove(name);
  for (const auto& [name, value] : head.headers) to.add(name, value);
  return length;
}

Task<> relayBody(http::Call& from, http::Exchange& to) {
  std::vector<char> buffer(kBufferBytes);
  while (true) {
    const size_t count = co_await from.read(buffer);
    if (count == 0) break;
    co_await to.write(std::string_view(buffer.data(), count));
  }
  co_await to.end();
}

}  // namespace sandlot::api::proxy
