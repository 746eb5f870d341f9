// Sending a file, or part of one.

#include <fmt/format.h>

#include "api/native/files/request.h"
#include "api/refusal.h"
#include "base/text.h"
#include "link/file_protocol.h"

namespace sandlot::api::native {
namespace {

constexpr int64_t kMaxReadBytes = 16 << 20;

struct Span {
  uint64_t offset = 0;
  std::optional<uint64_t> length;
};

// "bytes=FIRST-LAST", of which either number may be missing.
struct Range {
  std::optional<int64_t> first;
  std::optional<int64_t> last;
};

// RFC 9110 lets a server pass over any Range. No If-Range can match, since a file has no validator.
std::optional<Range> rangeOf(const http::Exchange& exchange) {
  constexpr std::string_view kUnit = "bytes=";
  const std::string text = lowerCase(exchange.header("Range"));
  if (!text.starts_with(kUnit) || !exchange.header("If-Range").empty()) return std::nullopt;
  const auto ends = split(trim(std::string_view(text).substr(kUnit.size())), '-');
  if (ends.size() != 2) return std::nullopt;
  const Range range{parseNumber<int64_t>(ends[0]), parseNumber<int64_t>(ends[1])};
  const bool readable = (range.first || ends[0].empty()) && (range.last || ends[1].empty());
  const bool ordered =
      range.first && range.last ? range.first <= range.last : range.first || range.last;
  return readable && ordered ? std::optional(range) : std::nullopt;
}

Span spanOf(const Range& range, uint64_t size) {
  if (!range.first) return {size - std::min<uint64_t>(*range.last, size)};
  const auto first = static_cast<uint64_t>(*range.first);
  if (!range.last) return {first};
  return {first, static_cast<uint64_t>(*range.last) - first + 1};
}

Refusal beyondTheEnd(http::Exchange& exchange, uint64_t size) {
  exchange.responseHeaders().set("Content-Range", fmt::format("bytes */{}", size));
  return {416, fmt::format("the Range selects nothing of the file, which has {} bytes", size)};
}

Task<Opening> open(const link::Files& files, const std::string& path, Span span) {
  Opening opening;
  opening.reader = co_await files.read(path, span.offset, span.length);
  co_await opening.readBeyond(link::kPieceSize);
  co_return opening;
}

// A file that grows is sent as long as it was when opened.
std::optional<uint64_t> lengthOf(const Opening& opening, Span span) {
  if (opening.whole) return opening.bytes.size();
  const uint64_t size = opening.reader->status().size;
  if (size == 0 || size < span.offset) return std::nullopt;
  return std::min(size - span.offset, span.length.value_or(UINT64_MAX));
}

Task<> sendBytes(const Call& call, int status, Opening& opening, std::optional<uint64_t> length) {
  co_await beginDownload(call, status, "application/octet-stream", length);
  if (call.exchange.method() == "HEAD") co_return;
  uint64_t missing = length.value_or(UINT64_MAX);
  for (std::string piece = std::move(opening.bytes); !piece.empty();) {
    const std::string_view part = std::string_view(piece).substr(0, missing);
    co_await call.exchange.write(part);
    missing -= part.size();
    if (opening.whole || missing == 0) co_return;
    piece = co_await opening.reader->next();
  }
  if (length && missing > 0) throw Error(Code::Conflict, "the file shrank while it was being read");
}

Task<> sendSpan(const Call& call, const link::Files& files, const std::string& path, Span span) {
  Opening opening = co_await open(files, path, span);
  co_await sendBytes(call, 200, opening, lengthOf(opening, span));
}

Task<uint64_t> sizeOf(const link::Files& files, const std::string& path) {
  const auto reader = co_await files.read(path, 0, 0);
  co_return reader->status().size;
}

Task<> sendRange(const Call& call, const link::Files& files, const std::string& path, Range range) {
  const uint64_t size = co_await sizeOf(files, path);
  const Span all;
  if (size == 0) co_return co_await sendSpan(call, files, path, all);
  const Span span = spanOf(range, size);
  if (span.offset >= size) throw beyondTheEnd(call.exchange, size);
  Opening opening = co_await open(files, path, span);
  const uint64_t length = lengthOf(opening, span).value_or(0);
  if (length == 0) throw beyondTheEnd(call.exchange, size);
  const uint64_t end = span.offset + length;
  const bool metTheEnd = opening.whole && length < span.length.value_or(UINT64_MAX);
  const uint64_t total = metTheEnd ? end : std::max(end, opening.reader->status().size);
  call.exchange.responseHeaders().set("Content-Range",
                                      fmt::format("bytes {}-{}/{}", span.offset, end - 1, total));
  co_await sendBytes(call, 206, opening, length);
}

}  // namespace

Task<Reply> readFileSpan(const Call& call) {
  const json::value body = co_await call.readJson();
  const Field fields(body);
  const Place place = placeInBody(fields);
  Span span;
  if (fields["offset"]) span.offset = fields["offset"].integer(0, INT64_MAX - kMaxReadBytes);
  span.length = fields["length"].integer(0, kMaxReadBytes);
  const link::Files files = co_await reachFiles(call, place.user);
  co_await sendSpan(call, files, place.path, span);
  co_return Reply();
}

Task<Reply> downloadFile(const Call& call) {
  const Place place = placeInQuery(call);
  const link::Files files = co_await reachFiles(call, place.user);
  call.exchange.responseHeaders().set("Accept-Ranges", "bytes");
  if (const auto range = rangeOf(call.exchange)) {
    co_await sendRange(call, files, place.path, *range);
  } else {
    const Span all;
    co_await sendSpan(call, files, place.path, all);
  }
  co_return Reply();
}

}  // namespace sandlot::api::native
