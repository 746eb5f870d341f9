#pragma once

#include <functional>
#include <optional>
#include <set>
#include <stop_token>
#include <string>

#include "image/build_plan.h"
#include "image/library.h"
#include "image/oci/options.h"

namespace sandlot::image {

// What an image says about the programs that run in it.
struct ImageConfig {
  StringMap environment;
  std::string user;     // As the image wrote it: NAME, UID, NAME:GROUP or UID:GID. Empty is root.
  std::string workdir;  // May be empty.
  bool hasTriggers = false;  // ONBUILD.
};

struct Image {
  std::string digest;  // "sha256:...", of its configuration.
  ImageConfig config;
  std::string root;  // A blob of the library: all of its layers as one squashfs file.
  uint64_t sizeBytes = 0;
};

// The login that Google's registries take for a service account's key file.
RegistryLogin googleLogin(std::string serviceAccountJson);

// How a caller follows and ends the work.
struct ImageWatch {
  std::function<void(std::string line)> log;  // Called on the event loop. May be empty.
  std::stop_token stop;                       // Stopped on the loop, it makes the call throw.
};

// Whether a pull may connect to a numeric address. It is called on other threads than the loop's.
using AddressCheck = std::function<bool(const std::string& address, uint16_t port)>;

// Turns container images into roots for guests. Each is converted once, and kept in the library as
// a bundle of the kind "image".
class Images {
 public:
  Images(Library& library, ImageOptions options, AddressCheck mayDial);

  // The template that the operator has put in the place of this image, if any. Ask this first.
  std::optional<std::string> localTemplate(std::string_view reference) const;

  // Always asks the registry for the manifest, with this login, and only then looks in the library.
  Task<Image> pull(std::string reference, std::optional<RegistryLogin> login, ImageWatch watch);

  // From a tar file (plain, gzip or zstd) of an OCI layout, or one that `docker save` wrote. If it
  // holds several images, `reference` says which. Organizations do not share the conversion.
  Task<Image> load(std::string organizationId, fs::path archive, std::string reference,
                   ImageWatch watch);

 private:
  Task<Bundle> convertOnce(std::string recipe, Library::Maker convert, ImageWatch watch);

  Library& library_;
  ImageOptions options_;
  AddressCheck mayDial_;
  std::set<std::string> converting_;
  Signal converted_;
};

}  // namespace sandlot::image
