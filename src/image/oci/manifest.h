#pragma once

#include <functional>
#include <string>
#include <vector>

#include "image/oci/source.h"

// The JSON documents of an image, which nobody trusts. What is wrong throws Code::InvalidRequest.
namespace sandlot::image {

inline constexpr size_t kMaxDocumentBytes = 8 << 20;
inline constexpr size_t kMaxImageLayers = 256;

struct Descriptor {
  std::string digest;
  uint64_t size = 0;
};

struct Manifest {
  Descriptor config;
  std::vector<Descriptor> layers;  // Lowest first.
};

// Gives the verified text of the manifest that has this digest.
using FetchManifest = std::function<std::string(const std::string& digest)>;

// Follows indexes to the image for this platform.
Manifest resolveManifest(json::value document, const FetchManifest& fetch);

ImageConfig parseConfig(std::string_view text);

json::value parseImageJson(std::string_view text, std::string_view what);
// What is at a JSON pointer. Empty if it is absent or of another type.
std::string textAt(const json::value& document, std::string_view pointer);
const json::array& listAt(const json::value& document, std::string_view pointer);

std::string digestOf(std::string_view bytes);
void requireDigest(std::string_view what, std::string_view expected, std::string_view actual);

[[noreturn]] void refuseImage(const std::string& message);

}  // namespace sandlot::image
