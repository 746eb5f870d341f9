#pragma once

#include <vector>

#include "base/json.h"
#include "base/time.h"
#include "vmm/shape.h"

namespace sandlot::image {

// One immutable version of a template.
struct Release {
  std::string digest;  // "sha256:...", of all that decides how its sandboxes behave.
  std::string name;
  std::string organizationId;       // Empty if it is built in.
  std::vector<std::string> layers;  // Blobs, lowest first.
  std::string user;
  std::string workdir;  // Empty: the user's home.
  StringMap environment;
  vmm::Shape shape;  // For sandboxes that ask for no other.
  // Started by a shell before the base snapshot is taken, which waits until the second succeeds.
  std::string startCommand;
  std::string readyCommand;
  std::string startUser;  // Empty: `user`.
  json::object network;   // The policy that those two run under.
  Time builtAt;
  uint64_t sizeBytes = 0;

  std::string computeDigest() const;
  json::object toJson() const;
  static Release fromJson(const json::value& value);
};

}  // namespace sandlot::image
