#include "image/oci/manifest.h"

#include <gmock/gmock.h>

namespace sandlot::image {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* kManifestType = "application/vnd.oci.image.manifest.v1+json";

json::object descriptorOf(std::string_view name, std::string_view mediaType) {
  return {{"mediaType", mediaType}, {"digest", digestOf(name)}, {"size", 1}};
}

// The digest of the entry that is taken.
std::string chosenAmong(const json::array& entries) {
  const auto fetch = [](const std::string& digest) {
    json::object config = descriptorOf("", "application/vnd.oci.image.config.v1+json");
    config["digest"] = digest;
    return json::serialize(json::object{{"config", config}});
  };
  return resolveManifest(json::object{{"manifests", entries}}, fetch).config.digest;
}

TEST(Manifest, AnIndexMayListWhatIsNoImage) {
  const json::object unknown = descriptorOf("unknown", "application/xml");
  json::object signature = descriptorOf("signature", kManifestType);
  signature["artifactType"] = "application/vnd.test.signature";
  EXPECT_EQ(chosenAmong({unknown, signature, descriptorOf("image", kManifestType)}),
            digestOf("image"));
  const auto findsNone = ThrowsMessage<Error>(HasSubstr("lists no container image"));
  EXPECT_THAT(([&] { chosenAmong({unknown, signature}); }), findsNone);
  EXPECT_THAT([] { chosenAmong({}); }, findsNone);
}

TEST(Manifest, ARootMustBeOfLayers) {
  EXPECT_NO_THROW(parseConfig(R"({"rootfs": {"type": "layers"}})"));
  EXPECT_THAT([] { parseConfig(R"({"rootfs": {"type": "disk"}})"); },
              ThrowsMessage<Error>(HasSubstr("'disk' is not supported")));
}

}  // namespace
}  // namespace sandlot::image
