#pragma once

#include <memory>
#include <string>
#include <string_view>

struct z_stream_s;

namespace sandlot::api::e2b::envd {

using ZlibStream = std::unique_ptr<z_stream_s, void (*)(z_stream_s*)>;

class Compressor {
 public:
  Compressor();

  // The output so far, which may be empty. No bytes mark the end.
  std::string add(std::string_view bytes);

 private:
  ZlibStream stream_;
};

// Takes gzip, of one member or several. Broken data is Code::InvalidRequest.
class Decompressor {
 public:
  static constexpr size_t kPieceLimit = 128 << 10;

  Decompressor();

  // Only once next() is drained.
  void feed(std::string bytes);
  // Empty until more has been fed.
  std::string next();
  // Call it at the end of the input, once next() is drained.
  void finish() const;

 private:
  ZlibStream stream_;
  std::string input_;
  bool memberEnded_ = false;
};

}  // namespace sandlot::api::e2b::envd
