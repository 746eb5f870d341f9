#include "api/cursor.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/error.h"

namespace sandlot::api {
namespace {

Cursors sandboxes() { return {"secret", "org_1", "sandboxes"}; }

RC_GTEST_PROP(Cursors, GiveBackTheirPosition, (const std::string& position)) {
  RC_ASSERT(sandboxes().decode(sandboxes().encode(position)) == position);
}

TEST(Cursors, BelongToOneSecretOrganizationAndCollection) {
  const std::string cursor = sandboxes().encode("sbx_1");
  EXPECT_THROW(Cursors("other", "org_1", "sandboxes").decode(cursor), Error);
  EXPECT_THROW(Cursors("secret", "org_2", "sandboxes").decode(cursor), Error);
  EXPECT_THROW(Cursors("secret", "org_1", "templates").decode(cursor), Error);
}

TEST(Cursors, AreRefusedWhenChangedOrCut) {
  const std::string cursor = sandboxes().encode("sbx_1");
  for (size_t index = 0; index < cursor.size(); ++index) {
    std::string changed = cursor;
    changed[index] = changed[index] == 'A' ? 'B' : 'A';
    EXPECT_THROW(sandboxes().decode(changed), Error) << changed;
    EXPECT_THROW(sandboxes().decode(cursor.substr(0, index)), Error) << index;
  }
}

}  // namespace
}  // namespace sandlot::api
