#include "api/json_body.h"

#include "api/json_reader.h"
#include "base/text.h"
#include "base/watchdog.h"
#include "http/budget.h"

namespace sandlot::api {
namespace {

// Or a client could hold a connection, and the rights that it had at the start, for ever.
constexpr Duration kJsonPatience = 30s;
constexpr size_t kLeastJsonBytesPerSecond = 32 << 10;
constexpr size_t kLargestJsonOnTheLoop = 2 << 20;
// The text, and what is parsed from it.
constexpr size_t kJsonCopies = 2;
// A value that is two bytes of text takes about this much once parsed.
constexpr size_t kBytesPerJsonValue = 64;

Task<std::string> readWithinBudget(http::Exchange& exchange, size_t limit) {
  if (const auto length = exchange.bodyLength()) {
    if (*length <= limit) holdForJsonBytes(exchange, *length);
    co_return co_await exchange.readBody(limit);
  }
  std::string body;
  std::vector<char> buffer(16 << 10);
  while (true) {
    const size_t count = co_await exchange.read(buffer);
    if (count == 0) co_return body;
    if (body.size() + count > limit) throw http::tooLarge("the body", limit);
    holdForJsonBytes(exchange, body.size() + count);
    body.append(buffer.data(), count);
  }
}

}  // namespace

void holdForJsonBytes(http::Exchange& exchange, size_t bytes) {
  exchange.holding()->raiseTo(kJsonCopies * bytes);
}

void holdForParsing(http::Exchange& exchange, std::string_view text) {
  exchange.holding()->raiseTo(kJsonCopies * text.size() +
                              kBytesPerJsonValue * countJsonValues(text));
}

Task<json::value> receiveJson(http::Exchange& exchange, size_t limit, EmptyBody empty) {
  std::string body;
  {
    const Watchdog tooSlow(after(kJsonPatience + 1s * (limit / kLeastJsonBytesPerSecond)),
                           [&exchange] { exchange.abort(); });
    body = co_await readWithinBudget(exchange, limit);
  }
  if (empty == EmptyBody::EmptyObject && trim(body).empty()) body = "{}";
  holdForParsing(exchange, body);
  if (body.size() <= kLargestJsonOnTheLoop) co_return parseJson(body);
  co_return co_await offload([&] { return parseJson(body); });
}

}  // namespace sandlot::api
