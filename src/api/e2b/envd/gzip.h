#pragma once

#include <memory>
#include <string>
#include <string_view>

struct z_stream_s;

namespace sandlot::api::e2b::envd {

class Compressor {
 public:
  Compressor();

  // The output so far, which may be empty. No bytes mark the end.
  std::string add(std::string_view bytes);

 private:
  std::unique_ptr<z_stream_s, void (*)(z_stream_s*)> stream_;
};

}  // namespace sandlot::api::e2b::envd
