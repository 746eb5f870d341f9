#include <fmt/format.h>

#include "api/e2b/envd/files.h"
#include "api/e2b/envd/gzip.h"
#include "api/range.h"
#include "base/text.h"

namespace sandlot::api::e2b::envd {
namespace {

// Files under /proc and /sys misstate their size. So much is read before a length is promised.
constexpr size_t kReadAhead = 128 << 10;

struct Content {
  std::unique_ptr<link::FileReader> reader;
  std::string beginning;
  bool whole = false;  // The beginning is all there is.
};

Task<Content> open(const link::Files& files, const std::string& path,
                   std::optional<ByteRange> range) {
  const uint64_t offset = range ? range->offset : 0;
  const auto length = range ? std::optional(range->length) : std::nullopt;
  Content content;
  content.reader = co_await files.read(path, offset, length);
  while (!content.whole && content.beginning.size() < kReadAhead) {
    const std::string piece = co_await content.reader->next();
    content.beginning += piece;
    content.whole = piece.empty();
  }
  co_return content;
}

// With a length, a file that grows meanwhile is cut there, and one that shrinks breaks the
// response.
Task<> sendPlain(http::Exchange& exchange, int status, Content& content,
                 std::optional<uint64_t> length) {
  co_await exchange.begin(status, length);
  if (exchange.method() == "HEAD") co_return;
  uint64_t left = length.value_or(UINT64_MAX);
  for (std::string piece = std::move(content.beginning); !piece.empty();) {
    piece.resize(std::min<uint64_t>(piece.size(), left));
    co_await exchange.write(piece);
    left -= piece.size();
    if (left == 0) break;
    piece = co_await content.reader->next();
  }
  if (length && left > 0) exchange.abort();
}

Task<> sendCompressed(http::Exchange& exchange, Content& content) {
  exchange.responseHeaders().set("Content-Encoding", "gzip");
  co_await exchange.begin(200);
  if (exchange.method() == "HEAD") co_return;
  Compressor compressor;
  for (std::string piece = std::move(content.beginning);;) {
    const std::string output = co_await offload([&] { return compressor.add(piece); });
    co_await exchange.write(output);
    if (piece.empty()) break;
    piece.clear();
    if (!content.whole) piece = co_await content.reader->next();
  }
}

// HTTP libraries offer gzip among others by habit, and compressing is slower than most networks
// are. The SDKs' gzip option offers it alone.
bool asksForGzip(const http::Exchange& exchange) {
  return lowerCase(exchange.header("Accept-Encoding")) == "gzip";
}

void describe(http::Exchange& exchange, std::string_view path) {
  http::Headers& headers = exchange.responseHeaders();
  // All sandboxes share this origin, so no guest's file may become a page.
  headers.set("Content-Type", "application/octet-stream");
  headers.set("X-Content-Type-Options", "nosniff");
  const std::string name = validUtf8(path.substr(path.rfind('/') + 1));
  headers.set("Content-Disposition", "attachment; filename*=utf-8''" + http::percentEncode(name));
  headers.set("Accept-Ranges", "bytes");
  headers.set("Cache-Control", "no-store");
}

Task<> sendWhole(http::Exchange& exchange, const link::Files& files, const std::string& path) {
  Content content = co_await open(files, path, std::nullopt);
  describe(exchange, path);
  if (asksForGzip(exchange) && !content.beginning.empty()) {
    co_return co_await sendCompressed(exchange, content);
  }
  std::optional<uint64_t> length = content.reader->status().size;
  if (length < content.beginning.size()) length.reset();
  if (content.whole) length = content.beginning.size();
  co_await sendPlain(exchange, 200, content, length);
}

Task<> sendRange(http::Exchange& exchange, const link::Files& files, const std::string& path,
                 ByteRange range, uint64_t size) {
  Content content = co_await open(files, path, range);
  if (content.whole) range.length = content.beginning.size();
  http::Headers& headers = exchange.responseHeaders();
  if (range.length == 0) {
    headers.set("Content-Range", fmt::format("bytes */{}", size));
    throw Refusal(416, fmt::format("the range lies outside the file, which has {} bytes", size));
  }
  describe(exchange, path);
  headers.set("Content-Range",
              fmt::format("bytes {}-{}/{}", range.offset, range.offset + range.length - 1, size));
  co_await sendPlain(exchange, 206, content, range.length);
}

}  // namespace

Task<Reply> download(http::Exchange& exchange, const Guest& guest) {
  const link::Files files = filesOf(guest);
  const std::string path(exchange.target().parameter("path").value_or(""));
  std::optional<ByteRange> range;
  uint64_t size = 0;
  // No validator is given out, so none in If-Range can match.
  if (!exchange.header("Range").empty() && exchange.header("If-Range").empty()) {
    const link::FileEntry entry = co_await files.stat(path);
    size = entry.target.value_or(entry.status).size;
    if (size > 0) range = parseRange(exchange.header("Range"), size);
  }
  if (range) {
    co_await sendRange(exchange, files, path, *range, size);
  } else {
    co_await sendWhole(exchange, files, path);
  }
  co_return Reply();
}

}  // namespace sandlot::api::e2b::envd
