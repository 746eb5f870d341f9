#include "image/oci/manifest.h"

#include <fmt/format.h>

#include <set>

#include "base/crypto.h"
#include "base/text.h"
#include "image/oci/platform.h"
#include "image/oci/reference.h"

namespace sandlot::image {
namespace {

constexpr unsigned kMaxIndexDepth = 4;

const json::value* valueAt(const json::value& document, std::string_view pointer) {
  json::error_code absent;
  return document.find_pointer(pointer, absent);
}

Descriptor descriptorAt(const json::value& document, const std::string& pointer) {
  Descriptor descriptor{textAt(document, pointer + "/digest")};
  if (!isDigest(descriptor.digest)) {
    refuseImage(fmt::format("the manifest has the digest {}; only sha256 is supported",
                            quote(descriptor.digest)));
  }
  const json::value* size = valueAt(document, pointer + "/size");
  if (size == nullptr || !size->is_int64() || size->get_int64() < 0) {
    refuseImage(fmt::format("the manifest gives no size for {}", descriptor.digest));
  }
  descriptor.size = size->get_int64();
  return descriptor;
}

bool isImageConfig(std::string_view mediaType) {
  return mediaType.find(".image.") != std::string_view::npos ||
         mediaType == "application/octet-stream";
}

[[noreturn]] void refusePlatforms(const std::set<std::string>& platforms) {
  if (platforms.empty()) refuseImage("the index lists no container image");
  refuseImage(fmt::format("the image is for {}, and sandboxes are {}/{}",
                          quote(fmt::format("{}", fmt::join(platforms, ", "))), kImageOs,
                          kImageArchitecture));
}

// An index may also list signatures, and kinds of things that are not invented yet.
bool leadsToImage(const json::value& entry) {
  static const std::set<std::string> kTypes{
      "", "application/vnd.oci.image.manifest.v1+json", "application/vnd.oci.image.index.v1+json",
      "application/vnd.docker.distribution.manifest.v2+json",
      "application/vnd.docker.distribution.manifest.list.v2+json"};
  const std::string artifact = textAt(entry, "/artifactType");
  return kTypes.contains(textAt(entry, "/mediaType")) &&
         (artifact.empty() || isImageConfig(artifact));
}

// Prefers the variant that asks least of the CPU. An entry that names no platform comes last.
std::string choose(const json::array& entries) {
  const json::value* chosen = nullptr;
  std::string best;
  std::set<std::string> others;
  for (const json::value& entry : entries) {
    if (!leadsToImage(entry)) continue;
    const std::string system = textAt(entry, "/platform/os");
    const std::string architecture = textAt(entry, "/platform/architecture");
    if (!system.empty() && (system != kImageOs || architecture != kImageArchitecture)) {
      if (system != "unknown") others.insert(system + "/" + architecture);
      continue;
    }
    const std::string rank = system.empty() ? "~" : textAt(entry, "/platform/variant");
    if (chosen != nullptr && rank >= best) continue;
    chosen = &entry;
    best = rank;
  }
  if (chosen == nullptr) refusePlatforms(others);
  return descriptorAt(*chosen, "").digest;
}

std::string withoutNul(std::string text) {
  if (text.find('\0') != std::string::npos) refuseImage("the image's configuration holds a NUL");
  return text;
}

}  // namespace

Manifest resolveManifest(json::value document, const FetchManifest& fetch) {
  for (unsigned depth = 0; !listAt(document, "/manifests").empty(); ++depth) {
    if (depth == kMaxIndexDepth) refuseImage("the image's indexes are nested too deeply");
    document = parseImageJson(fetch(choose(listAt(document, "/manifests"))), "a manifest");
  }
  if (valueAt(document, "/manifests") != nullptr && valueAt(document, "/config") == nullptr) {
    refusePlatforms({});
  }
  if (valueAt(document, "/fsLayers") != nullptr) {
    refuseImage("manifests of schema 1 are not supported; push the image again with a newer tool");
  }
  const std::string kind = textAt(document, "/config/mediaType");
  if (!isImageConfig(kind)) {
    refuseImage(fmt::format("this is not a container image: its configuration is {}", quote(kind)));
  }
  Manifest manifest{descriptorAt(document, "/config")};
  for (const json::value& layer : listAt(document, "/layers")) {
    const std::string type = textAt(layer, "/mediaType");
    if (!type.ends_with("tar") && !type.ends_with("gzip") && !type.ends_with("zstd")) {
      refuseImage(fmt::format("layers of the type {} are not supported", quote(type)));
    }
    manifest.layers.push_back(descriptorAt(layer, ""));
  }
  if (manifest.layers.size() > kMaxImageLayers) {
    refuseImage(fmt::format("the image has more than the limit of {} layers", kMaxImageLayers));
  }
  return manifest;
}

ImageConfig parseConfig(std::string_view text) {
  const json::value document = parseImageJson(text, "the image's configuration");
  const std::string system = textAt(document, "/os");
  const std::string architecture = textAt(document, "/architecture");
  if ((!system.empty() && system != kImageOs) ||
      (!architecture.empty() && architecture != kImageArchitecture)) {
    refusePlatforms({system + "/" + architecture});
  }
  if (const std::string kind = textAt(document, "/rootfs/type");
      !kind.empty() && kind != "layers") {
    refuseImage(fmt::format("a root of the type {} is not supported", quote(kind)));
  }
  ImageConfig config{.user = withoutNul(textAt(document, "/config/User")),
                     .workdir = withoutNul(textAt(document, "/config/WorkingDir")),
                     .hasTriggers = !listAt(document, "/config/OnBuild").empty()};
  for (const json::value& item : listAt(document, "/config/Env")) {
    const std::string variable = withoutNul(textAt(item, ""));
    const size_t equals = variable.find('=');
    if (equals == 0 || equals == std::string::npos) continue;
    config.environment[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  return config;
}

json::value parseImageJson(std::string_view text, std::string_view what) {
  json::error_code malformed;
  json::value document = json::parse(text, malformed);
  if (malformed) refuseImage(fmt::format("{} is not JSON: {}", what, quote(text, 60)));
  return document;
}

std::string textAt(const json::value& document, std::string_view pointer) {
  const json::value* value = valueAt(document, pointer);
  return value != nullptr && value->is_string() ? std::string(value->get_string()) : "";
}

const json::array& listAt(const json::value& document, std::string_view pointer) {
  static const json::array none;
  const json::value* value = valueAt(document, pointer);
  return value != nullptr && value->is_array() ? value->get_array() : none;
}

std::string digestOf(std::string_view bytes) { return "sha256:" + toHex(sha256(bytes)); }

void requireDigest(std::string_view what, std::string_view expected, std::string_view actual) {
  if (expected == actual) return;
  refuseImage(fmt::format("{} has the wrong digest: it should be {}, and is {}", what,
                          quote(expected), actual));
}

void refuseImage(const std::string& message) { throw Error(Code::InvalidRequest, message); }

}  // namespace sandlot::image
