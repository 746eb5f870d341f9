#include <gmock/gmock.h>

#include "api/templates/plans.h"

namespace sandlot::api::templates {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

TEST(Recipe, PlaywrightInstallsTheNamedBrowsersWhereSandboxesLook) {
  const json::value recipe = json::parse(R"({"origin": "from_scratch", "steps": [
      {"playwright_install": {"browsers": ["webkit", "chromium"]}}]})");
  const auto steps = readRecipe(Field(recipe)).stages.at(0).steps;
  ASSERT_EQ(steps.size(), 2U);
  EXPECT_THAT(std::get<image::EnvStep>(steps[0].action).variables,
              ElementsAre(Pair("PLAYWRIGHT_BROWSERS_PATH", "/opt/ms-playwright")));
  EXPECT_THAT(std::get<image::RunStep>(steps[1].action).arguments,
              ElementsAre("/bin/sh", "-c", HasSubstr(R"(install --with-deps "$@")"), "sh", "webkit",
                          "chromium"));
  EXPECT_EQ(steps[1].id, "1");
}

}  // namespace
}  // namespace sandlot::api::templates
