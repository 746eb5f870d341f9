// Keeps the fuzzers' checks in step with the product, with no need of libFuzzer.

#include <gtest/gtest.h>

#include <random>

#include "base/text.h"
#include "target.h"

namespace sandlot::fuzz {
namespace {

void checkAroundSeeds(const Target& target) {
  constexpr int kMutantsPerSeed = 20;
  std::mt19937 random(1);
  const Inputs seeds = target.seeds();
  ASSERT_FALSE(seeds.empty());
  for (const std::string& seed : seeds) {
    ASSERT_NO_THROW(target.check(seed)) << toHex(seed);
    for (int count = 0; count < kMutantsPerSeed; ++count) {
      std::string mutant = seed;
      const size_t place = random() % mutant.size();
      mutant[place] = static_cast<char>(random());
      if (count % 4 == 0) mutant.resize(place);
      ASSERT_NO_THROW(target.check(mutant)) << toHex(mutant);
    }
  }
}

TEST(FuzzTarget, ClientHello) { checkAroundSeeds(targets::client_hello); }
TEST(FuzzTarget, ConnectFrames) { checkAroundSeeds(targets::connect_frames); }
TEST(FuzzTarget, Cursors) { checkAroundSeeds(targets::cursors); }
TEST(FuzzTarget, Dns) { checkAroundSeeds(targets::dns); }
TEST(FuzzTarget, Dockerfile) { checkAroundSeeds(targets::dockerfile); }
TEST(FuzzTarget, Layers) { checkAroundSeeds(targets::layers); }
TEST(FuzzTarget, Link) { checkAroundSeeds(targets::link); }
TEST(FuzzTarget, Multipart) { checkAroundSeeds(targets::multipart); }
TEST(FuzzTarget, Snapshots) { checkAroundSeeds(targets::snapshots); }

}  // namespace
}  // namespace sandlot::fuzz
