#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "egress/wire_reader.h"

// What the fuzzers share. See docs/reliability.md.
namespace sandlot::fuzz {

using Inputs = std::vector<std::string>;
// Takes an input apart. Beyond its end there are zeros.
using Choices = egress::WireReader;

struct Target {
  // Throws if the product mishandles the input.
  void (*check)(std::string_view input);
  // Good inputs, from which the fuzzer starts.
  Inputs (*seeds)();
};

// Each is defined in the file of its name, and listed in CMakeLists.txt.
namespace targets {
extern const Target client_hello, connect_frames, cursors, dns, dockerfile, layers, link, multipart,
    snapshots;
}

// Not an Error, so that no check takes it for a refusal.
inline void require(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(std::string("it is not so that ") + claim);
}

// The message with which `work` refuses its input, if it does. Any other failure goes on.
template <typename Work>
std::optional<std::string> refusalOf(Work work, Code code = Code::InvalidRequest) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() != code) throw;
    return error.what();
  }
  return std::nullopt;
}

// As a network might deliver them. The same bytes are always cut in the same places.
inline std::vector<std::string_view> cutUp(std::string_view bytes) {
  std::vector<std::string_view> pieces;
  for (size_t state = std::hash<std::string_view>()(bytes); !bytes.empty();) {
    state = state * 6364136223846793005U + 1;
    const size_t most = (state >> 62) == 0 ? 256 : 8;
    pieces.push_back(bytes.substr(0, 1 + (state >> 32) % most));
    bytes.remove_prefix(pieces.back().size());
  }
  return pieces;
}

// For seeds: what Choices::counted(2) reads.
inline std::string counted(std::string_view bytes) {
  return egress::twoBytes(bytes.size()).append(bytes);
}

}  // namespace sandlot::fuzz
