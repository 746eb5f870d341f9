#include "api/e2b/envd/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/error.h"

namespace sandlot::api::e2b::envd {
namespace {

constexpr int kGzipWindow = MAX_WBITS + 16;
constexpr int kMemoryLevel = 8;
constexpr size_t kGrowth = 64 << 10;

template <int (*End)(z_stream*)>
ZlibStream makeStream() {
  return {new z_stream(), [](z_stream* stream) {
            End(stream);
            delete stream;
          }};
}

void setInput(z_stream& stream, std::string_view bytes) {
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
}

// Lengthens the output, and has zlib write to the new part.
void makeRoom(z_stream& stream, std::string& output, size_t room) {
  output.resize(output.size() + room);
  stream.next_out = reinterpret_cast<Bytef*>(&output[output.size() - room]);
  stream.avail_out = static_cast<uInt>(room);
}

}  // namespace

Compressor::Compressor() : stream_(makeStream<deflateEnd>()) {
  if (deflateInit2(stream_.get(), Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

std::string Compressor::add(std::string_view bytes) {
  setInput(*stream_, bytes);
  std::string output;
  do {
    makeRoom(*stream_, output, kGrowth);
    deflate(stream_.get(), bytes.empty() ? Z_FINISH : Z_NO_FLUSH);
  } while (stream_->avail_out == 0);
  output.resize(output.size() - stream_->avail_out);
  return output;
}

Decompressor::Decompressor() : stream_(makeStream<inflateEnd>()) {
  if (inflateInit2(stream_.get(), kGzipWindow) != Z_OK) throw std::bad_alloc();
}

void Decompressor::feed(std::string bytes) {
  input_ = std::move(bytes);
  setInput(*stream_, input_);
}

std::string Decompressor::next() {
  std::string output;
  makeRoom(*stream_, output, kPieceLimit);
  while (stream_->avail_out > 0 && (!memberEnded_ || stream_->avail_in > 0)) {
    if (memberEnded_) inflateReset(stream_.get());
    const int result = inflate(stream_.get(), Z_NO_FLUSH);
    memberEnded_ = result == Z_STREAM_END;
    if (result == Z_BUF_ERROR) break;
    if (result != Z_OK && !memberEnded_) {
      const std::string cause = stream_->msg != nullptr ? stream_->msg : zError(result);
      throw Error(Code::InvalidRequest, "the body is not valid gzip: " + cause);
    }
  }
  output.resize(output.size() - stream_->avail_out);
  return output;
}

void Decompressor::finish() const {
  if (!memberEnded_) throw Error(Code::InvalidRequest, "the body ends before its gzip data does");
}

}  // namespace sandlot::api::e2b::envd
