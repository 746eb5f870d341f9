#include "api/tar/gunzip.h"

#define ZLIB_CONST
#include <zlib.h>

namespace sandlot::api::tar {
namespace {

constexpr size_t kInputSize = 64 << 10;
constexpr int kGzipFraming = 16;

class Inflater {
 public:
  Inflater(Source source, std::string start)
      : source_(std::move(source)), input_(std::move(start)), unused_(input_) {
    if (inflateInit2(&stream_, MAX_WBITS + kGzipFraming) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  Task<size_t> read(std::span<char> buffer) {
    while (true) {
      if (unused_.empty()) {
        input_.resize(kInputSize);
        const size_t count = co_await source_(input_);
        unused_ = {input_.data(), count};
      }
      if (unused_.empty() && betweenMembers_) co_return 0;
      if (unused_.empty()) throw Error(Code::InvalidRequest, "the gzip data ends early");
      const size_t produced = co_await offload([&] { return inflateInto(buffer); });
      if (produced > 0) co_return produced;
    }
  }

 private:
  size_t inflateInto(std::span<char> buffer) {
    // Some programs pad their output to a whole block.
    while (betweenMembers_ && unused_.starts_with('\0')) unused_.remove_prefix(1);
    if (unused_.empty()) return 0;
    stream_.next_in = reinterpret_cast<const Bytef*>(unused_.data());
    stream_.avail_in = unused_.size();
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = buffer.size();
    const int result = inflate(&stream_, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) {
      const std::string cause = stream_.msg != nullptr ? stream_.msg : zError(result);
      throw Error(Code::InvalidRequest, "the gzip data is damaged: " + cause);
    }
    unused_.remove_prefix(unused_.size() - stream_.avail_in);
    const size_t produced = buffer.size() - stream_.avail_out;
    betweenMembers_ = result == Z_STREAM_END;
    if (betweenMembers_) inflateReset(&stream_);
    return produced;
  }

  Source source_;
  std::string input_;
  std::string_view unused_;
  z_stream stream_{};
  bool betweenMembers_ = false;
};

}  // namespace

bool looksLikeGzip(std::string_view start) { return start.starts_with("\x1F\x8B"); }

Source gunzip(Source compressed, std::string start) {
  return [inflater = std::make_shared<Inflater>(std::move(compressed), std::move(start))](
             std::span<char> buffer) { return inflater->read(buffer); };
}

}  // namespace sandlot::api::tar
