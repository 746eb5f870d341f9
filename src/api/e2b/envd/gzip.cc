#include "api/e2b/envd/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <new>

namespace sandlot::api::e2b::envd {
namespace {

constexpr int kGzipWindow = MAX_WBITS + 16;
constexpr int kMemoryLevel = 8;
constexpr uInt kDeflatedPiece = 64 << 10;

void destroy(z_stream* stream) {
  deflateEnd(stream);
  delete stream;
}

}  // namespace

Compressor::Compressor() : stream_(new z_stream(), destroy) {
  if (deflateInit2(stream_.get(), Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

std::string Compressor::add(std::string_view bytes) {
  stream_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_->avail_in = static_cast<uInt>(bytes.size());
  std::string output;
  std::array<char, kDeflatedPiece> piece;
  do {
    stream_->next_out = reinterpret_cast<Bytef*>(piece.data());
    stream_->avail_out = kDeflatedPiece;
    deflate(stream_.get(), bytes.empty() ? Z_FINISH : Z_NO_FLUSH);
    output.append(piece.data(), kDeflatedPiece - stream_->avail_out);
  } while (stream_->avail_out == 0);
  return output;
}

}  // namespace sandlot::api::e2b::envd
