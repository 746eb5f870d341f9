#pragma once

#include <functional>
#include <memory>

#include "base/sparse.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

// How a file is spelled as an object. Numbers are 64 bits, little-endian.
//
//   "sandlot" and the format's version, one byte
//   one zstd frame, with its checksum, of:
//     the file's size
//     for each run of data, in order: its offset, its length and its bytes
namespace sandlot::store {

using ByteSink = std::function<void(std::string_view bytes)>;

class ObjectEncoder {
 public:
  ObjectEncoder(uint64_t size, ByteSink sink);

  // In rising order. What is left out reads as zeros.
  void add(uint64_t offset, std::string_view bytes);
  void finish();

 private:
  void compress(std::string_view bytes, bool isLast);

  ByteSink sink_;
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> context_;
  std::string buffer_;
};

// A damaged object is Code::FailedPrecondition. What it has passed on is right only if finish()
// returns.
class ObjectDecoder {
 public:
  // `name` is for messages.
  ObjectDecoder(std::string name, PieceVisitor visit);

  void feed(std::string_view bytes);
  // Returns the file's size.
  uint64_t finish() const;

 private:
  void parse(std::string_view plain);
  [[noreturn]] void refuse(std::string_view problem) const;

  std::string name_;
  PieceVisitor visit_;
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  std::string buffer_;
  std::string signature_;
  std::string numbers_;  // The part of the size, or of a run's head, that has come.
  std::optional<uint64_t> size_;
  Extent run_;  // What is still to come of the current one.
  bool ended_ = false;
};

}  // namespace sandlot::store
