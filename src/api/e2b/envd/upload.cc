#include <fmt/format.h>

#include "api/e2b/envd/files.h"
#include "api/e2b/envd/multipart.h"
#include "api/tar/gunzip.h"
#include "base/text.h"

namespace sandlot::api::e2b::envd {
namespace {

constexpr size_t kUploadReadSize = 128 << 10;
constexpr size_t kMetadataLimit = 4096;
constexpr size_t kMetadataKeyLimit = 246;  // What Linux leaves after "user.e2b.".

// A request's body, without its Content-Encoding.
class Body {
 public:
  explicit Body(http::Exchange& exchange)
      : source_([&exchange](std::span<char> buffer) { return exchange.read(buffer); }) {
    const std::string encoding = lowerCase(exchange.header("Content-Encoding"));
    if (encoding == "gzip") {
      source_ = tar::gunzip(source_);
    } else if (!encoding.empty() && encoding != "identity") {
      throw Error(Code::InvalidRequest,
                  fmt::format("Content-Encoding {} is not supported; use gzip", quote(encoding)));
    }
  }

  // Empty at the end, which only a whole body has.
  Task<std::string> next() {
    const size_t count = co_await source_(buffer_);
    co_return std::string(buffer_.data(), count);
  }

 private:
  tar::Source source_;
  std::vector<char> buffer_ = std::vector<char>(kUploadReadSize);
};

link::Metadata readMetadata(const http::Headers& headers) {
  constexpr std::string_view kPrefix = "x-metadata-";
  link::Metadata metadata;
  size_t size = 0;
  for (const auto& [header, value] : headers) {
    std::string key = lowerCase(header);
    if (!key.starts_with(kPrefix)) continue;
    key.erase(0, kPrefix.size());
    size += key.size() + value.size();
    if (key.empty() || key.size() > kMetadataKeyLimit || size > kMetadataLimit) {
      throw Error(Code::InvalidRequest,
                  fmt::format("metadata may have keys of 1 to {} bytes, and {} bytes in all",
                              kMetadataKeyLimit, kMetadataLimit));
    }
    metadata[key] = value;
  }
  return metadata;
}

// Writes one file after another. One that is not committed leaves no trace.
class Uploader {
 public:
  Uploader(const http::Exchange& exchange, const Guest& guest)
      : files_(filesOf(guest)),
        path_(exchange.target().parameter("path").value_or("")),
        options_{.parents = true, .metadata = readMetadata(exchange.request().headers)} {}

  // The path in the URL goes before `filename`.
  void begin(const std::string& filename) {
    if (path_.empty() && filename.empty()) {
      throw Error(Code::InvalidRequest, "the file has no name; add ?path= to the URL");
    }
    if (!path_.empty() && count_ > 0) {
      throw Error(
          Code::InvalidRequest,
          "?path= names one file, and only the first was written; to send several, leave it "
          "out and give each part a filename");
    }
    writer_ = files_.write(path_.empty() ? filename : path_, options_);
  }

  bool isWriting() const { return writer_ != nullptr; }
  Task<> write(std::string bytes) { return writer_->write(std::move(bytes)); }

  Task<> commit() {
    const link::FileEntry entry = co_await writer_->commit();
    writer_.reset();
    json::object record = identify(entry);
    record["type"] = "file";
    appendItem(answer_, record);
    ++count_;
  }

  Reply reply() const {
    if (count_ == 0) throw Error(Code::InvalidRequest, "the body has no part named 'file'");
    return {200, std::string(kJson), answer_ + "]"};
  }

 private:
  link::Files files_;
  std::string path_;
  link::WriteOptions options_;
  std::unique_ptr<link::FileWriter> writer_;
  size_t count_ = 0;
  std::string answer_ = "[";
};

Task<> takeWhole(Body& body, Uploader& uploader) {
  uploader.begin("");
  while (true) {
    std::string bytes = co_await body.next();
    if (bytes.empty()) break;
    co_await uploader.write(std::move(bytes));
  }
  co_await uploader.commit();
}

Task<> takeEvents(MultipartParser& parser, Uploader& uploader) {
  while (true) {
    auto event = parser.next();
    if (!event) break;
    if (const auto* part = std::get_if<PartBegin>(&*event)) {
      if (part->name == "file") uploader.begin(part->filename);
    } else if (!uploader.isWriting()) {
      continue;
    } else if (auto* data = std::get_if<PartData>(&*event)) {
      co_await uploader.write(std::move(data->bytes));
    } else {
      co_await uploader.commit();
    }
  }
}

Task<> takeParts(Body& body, Uploader& uploader, std::string_view contentType) {
  MultipartParser parser(contentType);
  while (true) {
    const std::string bytes = co_await body.next();
    if (bytes.empty()) break;
    parser.feed(bytes);
    co_await takeEvents(parser, uploader);
  }
  parser.finish();
}

}  // namespace

Task<Reply> upload(http::Exchange& exchange, const Guest& guest) {
  const std::string type = exchange.request().headers.mediaType();
  Uploader uploader(exchange, guest);
  Body body(exchange);
  if (type == "multipart/form-data") {
    co_await takeParts(body, uploader, exchange.header("Content-Type"));
  } else if (type == "application/octet-stream") {
    co_await takeWhole(body, uploader);
  } else {
    throw Error(Code::InvalidRequest,
                "Content-Type must be multipart/form-data or application/octet-stream");
  }
  co_return uploader.reply();
}

}  // namespace sandlot::api::e2b::envd
