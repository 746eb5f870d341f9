// libFuzzer's entry points, for the target that SANDLOT_FUZZ_TARGET names.

#include "base/files.h"
#include "target.h"

namespace {

const sandlot::fuzz::Target& chosen = sandlot::fuzz::targets::SANDLOT_FUZZ_TARGET;

}  // namespace

// Adds the seeds to the corpus, if the last argument is one.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const sandlot::fs::path corpus = (*arguments)[*count - 1];
  if (!sandlot::fs::is_directory(corpus)) return 0;
  size_t number = 0;
  for (const std::string& seed : chosen.seeds()) {
    sandlot::writeFile(corpus / ("seed-" + std::to_string(++number)), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t count) {
  chosen.check({reinterpret_cast<const char*>(bytes), count});
  return 0;
}
