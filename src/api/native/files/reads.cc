// Sending a file, or part of one.

#include <fmt/format.h>

#include "api/native/files/request.h"
#include "api/range.h"
#include "api/refusal.h"
#include "link/file_protocol.h"

namespace sandlot::api::native {
namespace {

constexpr int64_t kMaxReadBytes = 16 << 20;

struct Span {
  uint64_t offset = 0;
  std::optional<uint64_t> length;
};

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

Task<> sendRange(const Call& call, const link::Files& files, const std::string& path) {
  const uint64_t size = co_await sizeOf(files, path);
  const auto range = parseRange(call.exchange.header("Range"), size);
  const Span all;
  if (size == 0 || !range) co_return co_await sendSpan(call, files, path, all);
  if (range->length == 0) throw beyondTheEnd(call.exchange, size);
  const Span span{range->offset, range->length};
  Opening opening = co_await open(files, path, span);
  const uint64_t length = lengthOf(opening, span).value_or(0);
  if (length == 0) throw beyondTheEnd(call.exchange, size);
  const uint64_t end = span.offset + length;
  const bool metTheEnd = opening.whole && length < range->length;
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
  // No If-Range can match, since a file has no validator.
  if (!call.exchange.header("Range").empty() && call.exchange.header("If-Range").empty()) {
    co_await sendRange(call, files, place.path);
  } else {
    const Span all;
    co_await sendSpan(call, files, place.path, all);
  }
  co_return Reply();
}

}  // namespace sandlot::api::native
