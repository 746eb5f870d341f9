#include "store/objects/format.h"

#include <fmt/format.h>
#include <zstd.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "base/error.h"

namespace sandlot::store {
namespace {

constexpr std::string_view kSignature = "sandlot\x01";
// A suspend waits for this, and higher levels gain little on a guest's memory.
constexpr int kCompressionLevel = 1;
constexpr size_t kNumberBytes = 8;
constexpr uint64_t kLargestFile = uint64_t{1} << 43;

std::string littleEndian(uint64_t number) {
  std::string bytes(kNumberBytes, '\0');
  boost::endian::store_little_u64(reinterpret_cast<unsigned char*>(bytes.data()), number);
  return bytes;
}

uint64_t numberAt(std::string_view bytes, size_t offset) {
  return boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(&bytes[offset]));
}

// Moves bytes over until `target` has `size` of them. False if there were too few.
bool fill(std::string& target, size_t size, std::string_view& source) {
  const size_t count = std::min(size - target.size(), source.size());
  target += source.substr(0, count);
  source.remove_prefix(count);
  return target.size() == size;
}

}  // namespace

ObjectEncoder::ObjectEncoder(uint64_t size, ByteSink sink)
    : sink_(std::move(sink)),
      context_(ZSTD_createCCtx(), ZSTD_freeCCtx),
      buffer_(ZSTD_CStreamOutSize(), '\0') {
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, kCompressionLevel);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  sink_(kSignature);
  compress(littleEndian(size), false);
}

void ObjectEncoder::add(uint64_t offset, std::string_view bytes) {
  compress(littleEndian(offset) + littleEndian(bytes.size()), false);
  compress(bytes, false);
}

void ObjectEncoder::finish() { compress("", true); }

void ObjectEncoder::compress(std::string_view bytes, bool isLast) {
  ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
  for (bool done = false; !done;) {
    ZSTD_outBuffer output{buffer_.data(), buffer_.size(), 0};
    const size_t left = ZSTD_compressStream2(context_.get(), &output, &input,
                                             isLast ? ZSTD_e_end : ZSTD_e_continue);
    if (ZSTD_isError(left) != 0) {
      throw Error(Code::Internal, fmt::format("cannot compress: {}", ZSTD_getErrorName(left)));
    }
    if (output.pos > 0) sink_({buffer_.data(), output.pos});
    done = isLast ? left == 0 : input.pos == input.size;
  }
}

ObjectDecoder::ObjectDecoder(std::string name, PieceVisitor visit)
    : name_(std::move(name)),
      visit_(std::move(visit)),
      context_(ZSTD_createDCtx(), ZSTD_freeDCtx),
      buffer_(ZSTD_DStreamOutSize(), '\0') {}

void ObjectDecoder::feed(std::string_view bytes) {
  if (!fill(signature_, kSignature.size(), bytes)) return;
  if (!signature_.starts_with("sandlot")) refuse("Sandlot did not write it");
  if (signature_ != kSignature) {
    throw Error(Code::FailedPrecondition,
                fmt::format("the object {} has format {}, and this Sandlot reads 1; use the newer "
                            "Sandlot that wrote it",
                            name_, static_cast<unsigned char>(signature_.back())));
  }
  ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
  for (bool isFull = false; !ended_ && (input.pos < input.size || isFull);) {
    ZSTD_outBuffer output{buffer_.data(), buffer_.size(), 0};
    const size_t left = ZSTD_decompressStream(context_.get(), &output, &input);
    if (ZSTD_isError(left) != 0) refuse(ZSTD_getErrorName(left));
    parse({buffer_.data(), output.pos});
    ended_ = left == 0;
    isFull = output.pos == output.size;
  }
  if (input.pos < input.size) refuse("it goes on after its end");
}

void ObjectDecoder::parse(std::string_view plain) {
  while (!plain.empty()) {
    if (run_.length > 0) {
      const std::string_view piece = plain.substr(0, run_.length);
      visit_(run_.offset, piece);
      run_ = {run_.offset + piece.size(), run_.length - piece.size()};
      plain.remove_prefix(piece.size());
    } else if (!size_) {
      if (!fill(numbers_, kNumberBytes, plain)) return;
      size_ = numberAt(numbers_, 0);
      numbers_.clear();
      if (*size_ > kLargestFile) refuse("its size is beyond belief");
    } else if (fill(numbers_, 2 * kNumberBytes, plain)) {
      const Extent next{numberAt(numbers_, 0), numberAt(numbers_, kNumberBytes)};
      if (next.offset < run_.offset || next.offset > *size_ || next.length > *size_ - next.offset) {
        refuse("a part of it is out of place");
      }
      run_ = next;
      numbers_.clear();
    }
  }
}

uint64_t ObjectDecoder::finish() const {
  if (!ended_ || !size_ || run_.length > 0 || !numbers_.empty()) refuse("it ends early");
  return *size_;
}

void ObjectDecoder::refuse(std::string_view problem) const {
  throw Error(Code::FailedPrecondition,
              fmt::format("the object {} is damaged: {}", name_, problem));
}

}  // namespace sandlot::store
