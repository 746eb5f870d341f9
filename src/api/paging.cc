#include "api/paging.h"

#include <fmt/format.h>

#include "base/text.h"

namespace sandlot::api {
namespace {

constexpr size_t kDefaultLimit = 100;
constexpr size_t kMaxLimit = 1000;
// 8 MiB, less room for the envelope and its cursor.
constexpr size_t kMaxItemBytes = (8 << 20) - 8192;

size_t readLimit(const http::Target& target) {
  const auto text = target.parameter("limit");
  if (!text) return kDefaultLimit;
  const auto limit = parseNumber<uint16_t>(*text);
  if (!limit) {
    throw Error(Code::InvalidRequest,
                fmt::format("limit is {}, and must be an integer from 0 to 65535", quote(*text)))
        .with("field", "limit");
  }
  return *limit == 0 ? kDefaultLimit : std::min<size_t>(*limit, kMaxLimit);
}

}  // namespace

Page::Page(const Call& call, std::string_view collection)
    : cursors_(call.services.secret, call.caller.organizationId, collection),
      limit_(readLimit(call.exchange.target())) {
  if (const auto cursor = call.exchange.target().parameter("cursor")) {
    after_ = cursors_.decode(*cursor);
  }
}

bool Page::add(std::string position, const json::object& item) {
  const std::string text = json::serialize(item);
  more_ = more_ || count_ == limit_ || (count_ > 0 && items_.size() + text.size() > kMaxItemBytes);
  if (more_) return false;
  if (count_++ > 0) items_ += ',';
  items_ += text;
  last_ = std::move(position);
  return true;
}

Reply Page::finish() const {
  const std::string cursor = more_ ? '"' + cursors_.encode(last_) + '"' : "null";
  return {200, std::string(kJson),
          fmt::format(R"({{"data":[{}],"next_cursor":{}}})", items_, cursor)};
}

}  // namespace sandlot::api
