#pragma once

#include <map>
#include <string>
#include <string_view>

namespace sandlot::image {

// An image's name, with all that may be left out filled in.
struct Reference {
  std::string registry;  // HOST or HOST:PORT, in lower case.
  std::string repository;
  std::string tag;     // Empty only beside a digest.
  std::string digest;  // May be empty.

  // [REGISTRY/]REPOSITORY[:TAG][@DIGEST]. Anything else throws Code::InvalidRequest.
  static Reference parse(std::string_view text);

  // As people write it, without the default registry.
  std::string text() const;
  // Where the registry's API is.
  std::string apiHost() const;
  // Where the mirror that fits most closely has it, or itself.
  Reference mirrored(const std::map<std::string, std::string>& mirrors) const;

  bool operator==(const Reference&) const = default;
};

// Whether it is "sha256:" and 64 digits in lower case.
bool isDigest(std::string_view text);

}  // namespace sandlot::image
