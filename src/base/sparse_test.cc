#include "base/sparse.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace sandlot {
namespace {

Extents extentsOfBits(uint64_t bits) {
  Extents extents;
  for (uint64_t bit = 0; bit < 64; ++bit) {
    if ((bits >> bit & 1) != 0) append(extents, {bit, 1});
  }
  return extents;
}

TEST(Extents, BehaveAsSets) {
  const auto bits = rc::gen::resize(100, rc::gen::arbitrary<uint64_t>());
  EXPECT_TRUE(rc::check([&] {
    const uint64_t left = *bits;
    const uint64_t right = *bits;
    const Extents rest = subtract(extentsOfBits(left), extentsOfBits(right));
    RC_ASSERT(rest == extentsOfBits(left & ~right));
    RC_ASSERT(unite(rest, extentsOfBits(right)) == extentsOfBits(left | right));
  }));
}

}  // namespace
}  // namespace sandlot
